"""TAPAS's three input formats, on through the reading of each cell's number and date."""

from itertools import chain
from pathlib import Path

from fuzz.framing import as_file, inputs_for
from fuzz.target import Target
from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.tapas.interaction import Interaction
from pretrain_ops.recipes.tapas.messages import parse_text
from pretrain_ops.recipes.tapas.reader import read_interactions
from pretrain_ops.recipes.tapas.text_lines import parse_usual_line
from pretrain_ops.recipes.tapas.values import first_values
from tests.recipes.tapas_cases import as_binary, as_jsonl, as_txtpb

_TABLES = [
    Interaction("a", "t", ["é", ""], [["May 5, 2001", '1,234.5 "x"'], ["3rd", "2004-02-29"]], ["a\\b\n\U0001f600"]),
    Interaction("", "", ["day"], [["monday, feb 30"], ["1.2.1999 1e9"]], []),
]
_RARER_TEXT = [
    b'table { columns { text: "a" numeric_value { float_value: -1.5e3 } } rows { cells { numeric_value { date { '
    b'year: 1999 day: 3 } } } } caption: "c" alternative_table_ids: "d" } questions { id: "q" text: "t" }',
    b"id: 'a' \"\\x41\" table < > questions { answer { aggregation_function: SUM is_valid: true } } [a.b] { c: 1 } # d",
]


def text_format(folder: Path) -> Target:
    def check(content: bytes) -> None:
        _read("a.txtpb", content)
        for line in content.decode(errors="replace").split("\n"):
            if quickly := parse_usual_line(line):
                assert quickly == parse_text(line), "our parser and the library's disagree"

    return Target([*as_txtpb(_TABLES * 2).splitlines(), *_RARER_TEXT], check)


def json_lines(folder: Path) -> Target:
    rarer = b'{"id": 7, "header": [2020, null], "rows": [[1.50, true], [NaN, "\\ud83d\\ude00"]], "texts": null}'
    return Target([*as_jsonl(_TABLES * 2).splitlines(), rarer], lambda content: _read("a.jsonl", content))


def binary_format(folder: Path) -> Target:
    return Target(inputs_for(list(map(as_binary, _TABLES))), lambda data: _read("a.tfrecord", as_file(data)))


def _read(path: str, content: bytes) -> None:
    try:
        for table in read_interactions([Piece(content, path)]):
            for text in chain([table.id, table.table_id], table.header, *table.rows, table.texts):
                text.encode()
                first_values(text)
    except InputError as error:
        str(error).encode()  # It must be fit to print and to store.

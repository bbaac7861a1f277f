"""Renders the Jinja templates of the report and of Airflow's pages. Every value in them is escaped."""

import functools
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import jinja2
from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from markupsafe import Markup

from pretrain_ops.cache import cache_folder
from pretrain_ops.progress import format_size, plural
from pretrain_ops.report.printable import printable
from pretrain_ops.store.keys import key_of_bytes

# Even if something did slip through, it could neither run nor load anything.
POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:; base-uri 'none'; form-action 'none'"
)


def render(template: str, policy: str = POLICY, **values: object) -> bytes:
    """Render a whole page. `template` is a path inside the package."""
    style = Markup(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))
    return f"{_environment().get_template(template).render(values, policy=policy, style=style)}\n".encode()


def fragment(template: str, **values: object) -> bytes:
    return _environment().get_template(template).render(values).encode()


class _JoinLines(Extension):
    """Drops a template's own line breaks and indentation, which would show as white space inside a sample's text.

    A break between two words becomes a space.
    """

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == "data":
                prose = re.sub(r"(?<=[\w.,])\n *(?=\w)", " ", token.value)
                yield token._replace(value=re.sub(r"\n *", "", prose))
            else:
                yield token


class _CompiledTemplates(FileSystemBytecodeCache):
    """Compiling the report's templates takes longer than rendering them, so each machine does it once."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # If the cache's disk is full, the next run compiles them again.
            super().dump_bytecode(bucket)


@functools.cache
def _environment() -> Environment:
    # Jinja notices a changed template, but not a change to itself or to the settings in this file.
    folder = cache_folder(f"templates-{key_of_bytes(Path(__file__).read_bytes() + jinja2.__version__.encode())[:16]}")
    environment = Environment(
        bytecode_cache=_CompiledTemplates(str(folder)) if folder else None,
        loader=FileSystemLoader(Path(__file__).parents[1]),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
        undefined=StrictUndefined,
        extensions=[_JoinLines],
    )
    environment.filters |= {
        "apply": lambda value, macro: macro(value),
        "commas": "{:,}".format,
        "percent": lambda share, digits: f"{share:.{digits}%}",
        "plural": plural,
        "size": format_size,
        "time": lambda timestamp: f"{datetime.fromisoformat(timestamp).astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC",
    }
    return environment

"""What the checks of a whole corpus need of its rows, kept as a few numbers for each so that no text is held."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np
import xxhash
from msgspec.structs import replace

from pretrain_ops.errors import InputError
from pretrain_ops.recipes.labelled.layouts import Array
from pretrain_ops.recipes.labelled.rows import PlacedRow
from pretrain_ops.records.schema import ANY_INT64

INTEGER = re.compile(r"[+-]?[0-9]{1,30}")
_AS_TEXT = "To number the rows instead, put a letter before the ids, or set `corpus.columns: {id: null}`."
_HASH = "S16"


def hashes_of(texts: Iterable[str]) -> Array:
    return np.fromiter((xxhash.xxh3_128_digest(text.encode()) for text in texts), _HASH)


def first_repeat(values: Array) -> tuple[int, int] | None:
    """Return the places of the earliest value that has come before: where it first came, and where again."""
    _, firsts, groups = np.unique(values, return_index=True, return_inverse=True)
    again = np.flatnonzero(firsts[groups] != np.arange(len(values)))
    return (int(firsts[groups[again[0]]]), int(again[0])) if len(again) else None


class _Scope:
    """The numbers of some rows, with their ids as long as each of those is an integer."""

    def __init__(self) -> None:
        self.rows = array("q")
        self.integers: array[int] | None = array("q")
        self.too_large: PlacedRow | None = None

    def add(self, number: int, each: PlacedRow) -> None:
        self.rows.append(number)
        if self.integers is None or not INTEGER.fullmatch(each.row.id or ""):
            self.integers = None
        elif (integer := int(each.row.id or "")) in ANY_INT64:
            self.integers.append(integer)
        else:
            self.too_large = self.too_large or each


class RowIndex:
    """Rows are of one kind if they differ only in their texts and ids. The first of each kind stands for the rest."""

    def __init__(
        self,
        read: Callable[[], Iterable[PlacedRow]],
        hashes_texts: bool = False,
        id_scope: Callable[[PlacedRow], object] = lambda each: None,
    ) -> None:
        """`read` gives the rows in the corpus's order. It is called again only to name a row in an error.

        Ids must differ among the rows that have the same `id_scope`.
        """
        self._read = read
        self.examples: list[PlacedRow] = []
        """The first row of each kind, without its first text."""
        numbers: dict[object, int] = {}
        kinds, shards, ids, text_keys = array("i"), array("i"), bytearray(), bytearray()
        self._scopes: dict[object, _Scope] = defaultdict(_Scope)
        for each in read():
            row = each.row
            labels = None if row.labels is None else tuple(row.labels)
            kind = labels, row.domain, each.class_names, bool(row.id), bool(row.text_b)
            if kind not in numbers:
                numbers[kind] = len(self.examples)
                self.examples.append(each._replace(row=replace(row, text="", text_b=row.text_b[:1])))
            kinds.append(numbers[kind])
            shards.append(each.shard)
            ids += xxhash.xxh3_128_digest((row.export_id if hashes_texts else row.id or "").encode())
            text_keys += xxhash.xxh3_128_digest(row.text_key.encode()) if hashes_texts else b""
            self._scopes[id_scope(each)].add(len(kinds) - 1, each)
        self.kinds = np.frombuffer(kinds, np.int32)
        """The number of each row's example."""
        self.shards = np.frombuffer(shards, np.int32)
        self.ids, self.text_keys = np.frombuffer(ids, _HASH), np.frombuffer(text_keys, _HASH)
        """With `hashes_texts`, these are the hashes of each row's `export_id` and `text_key`."""

    def __len__(self) -> int:
        return len(self.kinds)

    def __iter__(self) -> Iterator[PlacedRow]:
        return iter(self._read())

    def __getitem__(self, number: int) -> PlacedRow:
        return next(islice(self, number, None))

    def where(self, holds: Callable[[PlacedRow], object]) -> Array:
        """Return the numbers of the rows whose example passes the test."""
        return np.flatnonzero(np.array([bool(holds(each)) for each in self.examples])[self.kinds])

    def check_ids(self) -> None:
        with_id = self.where(lambda each: each.row.id)
        for scope in self._scopes.values():
            own = np.intersect1d(with_id, scope.rows, assume_unique=True)
            if repeat := first_repeat(self.ids[own]):
                first, again = (self[int(own[at])] for at in repeat)
                raise InputError(
                    f"{again.place}: duplicate id {again.row.id!r:.80}, which {first.place} has too. Give each row an "
                    "id of its own, or set `corpus.columns: {id: null}` to ignore the ids."
                )

    def integer_ids(self) -> Array | None:
        """Return the rows' ids as numbers, if every row has such an id."""
        return None if any(scope.integers is None for scope in self._scopes.values()) else self.qas_ids()

    def qas_ids(self) -> Array:
        """Return the rows' ids as numbers. In a scope where a row has no such id, the rows are numbered from 0."""
        ids = np.empty(len(self), np.int64)
        for scope in self._scopes.values():
            ids[scope.rows] = np.arange(len(scope.rows)) if scope.integers is None else self._checked_integers(scope)
        return ids

    def _checked_integers(self, scope: _Scope) -> Array:
        if each := scope.too_large:
            raise InputError(f"{each.place}: its id {each.row.id} does not fit in the 64 bits of qas_id. {_AS_TEXT}")
        ids = np.array(scope.integers, np.int64)
        if repeat := first_repeat(ids):
            first, again = (self[scope.rows[at]].place for at in repeat)
            raise InputError(f"{again}: its id is the number {ids[repeat[0]]}, and so is that of {first}. {_AS_TEXT}")
        return ids

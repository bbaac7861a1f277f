"""A whole object store in one file: toy:// URLs name the rows of an SQLite table."""

import os
import secrets
import sqlite3
import time
import zlib
from contextlib import closing
from pathlib import Path

from pretrain_ops.storage import Backend
from pretrain_ops.storage.core import FileInfo, missing
from pretrain_ops.storage.object_store import ObjectStore

BACKEND = Backend(f"{__name__}:ToyStore")
DATABASE = "TOY_STORE_DATABASE"


def query(statement, *values):
    with closing(sqlite3.connect(os.environ[DATABASE], timeout=60, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS objects (name PRIMARY KEY, content, time, generation)")
        return database.execute(statement, values).fetchall()


def describe(name, content, written_at, generation):
    checksum = f"{len(content)}:{zlib.crc32(content)}"
    return FileInfo(name, "file", len(content), written_at, checksum, checksum, generation)


def new_row(content):
    return content, time.time(), secrets.token_hex(8)


class ToyStore(ObjectStore):
    def stat(self, location):
        return next((describe(*row) for row in query("SELECT * FROM objects WHERE name = ?", location)), None)

    def list(self, folder, recursive=False):
        prefix, found = f"{folder.rstrip('/')}/", {}
        for row in query("SELECT * FROM objects WHERE instr(name, ?) = 1", prefix):
            child, slash, _ = row[0].removeprefix(prefix).partition("/")
            info = FileInfo(prefix + child, "folder") if slash and not recursive else describe(*row)
            found[info.location] = info
        yield from found.values()

    def read(self, location, start=0, end=None, generation=None):
        for content, current in query("SELECT content, generation FROM objects WHERE name = ?", location):
            if generation in (None, current):
                return content[start:end]
        raise missing(location)

    def put(self, path, location):
        query("REPLACE INTO objects VALUES (?, ?, ?, ?)", location, *new_row(Path(path).read_bytes()))

    def put_if(self, location, content, generation):
        if generation:
            statement = "UPDATE objects SET content = ?, time = ?, generation = ? WHERE name = ? AND generation = ?"
            values = *new_row(content), location, generation
        else:
            statement, values = "INSERT OR IGNORE INTO objects VALUES (?, ?, ?, ?)", (location, *new_row(content))
        return next((row[0] for row in query(f"{statement} RETURNING generation", *values)), None)

    def copy(self, source, target):
        query("REPLACE INTO objects VALUES (?, ?, ?, ?)", target, *new_row(self.read(source)))

    def delete(self, location, generation=None):
        query("DELETE FROM objects WHERE name = ? AND generation = coalesce(?, generation)", location, generation)

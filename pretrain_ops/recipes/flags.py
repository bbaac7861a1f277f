"""Reads command lines with absl, as all the original scripts do."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

from pretrain_ops.errors import InputError
from pretrain_ops.storage import files

FlagValue = bool | int | str | None

BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}

is_flag = re.compile(r"--|-[A-Za-z]").match


def parse_flags(arguments: Sequence[str], booleans: Collection[str], cwd: str) -> dict[str, FlagValue]:
    """Read a trainer's flags. The last of a name counts, and words that belong to no flag are skipped."""
    if not arguments:  # Every build asks for the default flags, which need not wait for absl's import.
        return {}
    given, _ = read_flags(list(with_flag_files(arguments, cwd)), booleans)
    return {
        name: BOOLEANS.get(last.lower(), last) if name in booleans else int(last) if last.isdecimal() else last
        for name, (*_, last) in given.items()
    }


def read_flags(words: Sequence[str], booleans: Collection[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Return all the values of each flag, and the words that belong to none.

    Any name is a flag. One that is not among `booleans` and has no value gets an empty one, and not the next flag.
    """
    from absl import flags

    switches = {*booleans, *(f"no{name}" for name in booleans)}
    names, arguments = dict.fromkeys(booleans), []
    for word, following in pairwise([*words, "--"]):
        name, equals, _ = word.removeprefix("-").removeprefix("-").partition("=")
        if is_flag(word) and name and " " not in name and (equals or name not in switches):
            names[name] = None
            arguments += [word, ""] if not equals and is_flag(following) else [word]
        elif word != "--":  # absl would stop there, but a launcher hands what follows to the trainer.
            arguments.append(word)
    defined: Any = flags.FlagValues()  # type: ignore[no-untyped-call]
    for name in names:
        defined[name] = flags.MultiFlag(  # type: ignore[no-untyped-call]
            flags.ArgumentParser(), None, name, None, "", boolean=name in booleans
        )
    _, *others = defined(["", *arguments], known_only=True)
    return {name: defined[name].value for name in names if defined[name].present}, others


def with_flag_files(
    arguments: Sequence[str], cwd: str, within: Sequence[str] = (), refuse_cycles: bool = False
) -> Iterator[str]:
    """Put each `--flagfile`'s lines in its place. absl's own reader knows neither `cwd` nor `gs://`."""
    words = iter(arguments)
    for word in words:
        if not (found := re.fullmatch(r"-+flagfile(?:=(.*))?", word, re.DOTALL)):
            yield word
            continue
        if not (location := next(words, "") if found[1] is None else found[1]):
            raise InputError("--flagfile needs a value: --flagfile=...")
        if not files.exists(path := from_folder(cwd, location)):
            raise InputError(f"--flagfile={path}: there is no such file.")
        if path not in within:
            lines = map(str.strip, files.read_bytes(path).decode(errors="replace").splitlines())
            kept = [line for line in lines if line and not line.startswith(("#", "//"))]
            yield from with_flag_files(kept, cwd, [*within, path], refuse_cycles)
        elif refuse_cycles:
            raise InputError(f"--flagfile={location} includes itself. Remove that line.")


def is_url(flag_value: str) -> bool:
    """Tell whether a trainer is given a URL. It reads that with its own code and credentials, so we do not open it."""
    return "://" in flag_value


def from_folder(cwd: str, location: str) -> str:
    """Return what a path in a flag means to a program that runs in `cwd`."""
    return location if is_url(location) else os.path.normpath(os.path.join(cwd, location))


def format_flag(name: str, value: FlagValue) -> str:
    return f"--{name}={value}"

"""Reads a script's command line with absl, and warns of anything that absl would pass over."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from pretrain_ops.errors import InputError
from pretrain_ops.recipes.flags import BOOLEANS, is_flag, read_flags, with_flag_files
from pretrain_ops.settings import suggest

logger = logging.getLogger(__name__)


@dataclass
class Flags:
    values: dict[str, str | bool] = field(default_factory=dict)
    overrides: list[str] = field(default_factory=list)
    """The value of each `--set`."""

    def text(self, name: str, default: str | None = None) -> str:
        """Return a flag's value. A flag without a default is required."""
        value = str(self.values.get(name, "")) or default
        if value is None:
            raise InputError(f"--{name} is required. `--help` lists the flags.")
        return value

    def items(self, name: str) -> list[str]:
        """Read a list with commas between its items."""
        if not (items := [item.strip() for item in self.text(name).split(",") if item.strip()]):
            raise InputError(f"--{name} names nothing. Give a path, or several with commas between them.")
        return items

    def integer(self, name: str, default: int, least: int) -> int:
        text = self.text(name, str(default))
        if not (text.isascii() and text.isdecimal() and int(text) >= least):
            raise InputError(f"--{name}={text}: it should be a whole number, {least} or more.")
        return int(text)


def parse(arguments: Sequence[str], known: Collection[str], booleans: Collection[str]) -> Flags:
    words = list(with_flag_files(arguments, ".", refuse_cycles=True))
    given, others = read_flags(list(_normalised(words, [*known, "set"], booleans)), booleans)
    if others:
        raise InputError(
            f"'{others[0]}' belongs to no flag. If the shell expanded a glob, put the glob in quotes: --flag='*.txt'"
        )
    flags = Flags(overrides=given.pop("set", []))
    for name, values in given.items():
        if name in booleans:
            flags.values[name] = [_boolean(name, value) for value in values][-1]
        elif name in known:
            flags.values[name] = values[-1]
        else:
            logger.warning("--%s is not a flag of this script, and is ignored; %s", name, suggest(name, known))
    return flags


def _normalised(words: list[str], known: Collection[str], booleans: Collection[str]) -> Iterator[str]:
    """Accept dashes in a name and `--boolean False`, which absl does not, and refuse a flag without its value."""
    while words:
        word, following = words.pop(0), words[0] if words else "--"
        name, equals, value = word.lstrip("-").partition("=")
        name = name.replace("-", "_")
        if not equals and is_flag(word):
            if name in booleans and following.lower() in BOOLEANS:
                equals, value = "=", words.pop(0)
                _warn_if_false(name, value)
            elif name in known and name not in booleans:
                if following.startswith("--"):
                    raise InputError(f"--{name} needs a value: --{name}=...")
                equals, value = "=", words.pop(0)
        yield f"--{name}{equals}{value}" if is_flag(word) else word


def _boolean(name: str, text: str) -> bool:
    if text.lower() not in BOOLEANS:
        raise InputError(f"--{name}={text}: it should be True or False.")
    return BOOLEANS[text.lower()]


def _warn_if_false(name: str, word: str) -> None:
    if not _boolean(name, word):
        logger.warning(
            "`--%s %s` is taken as False. The original script ignores that word and takes the flag as True, so its "
            "records would differ. --%s=False means the same to both.",
            *(name, word, name),
        )

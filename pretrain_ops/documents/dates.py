"""The dates in a spec's paths: `{{ ds }}` is the run's date, and `{{ up_to_ds }}` that date or any earlier one."""

import fnmatch
import re

TEMPLATE = re.compile(r"\{\{ *(?P<up_to>up_to_)?ds(?P<nodash>_nodash)? *\}\}")
_ANY_DATE = "[12][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]"
_MARK = "\U0010fffe"


def has_date(path: str) -> bool:
    return TEMPLATE.search(path) is not None


def is_cumulative(path: str) -> bool:
    return any(match["up_to"] for match in TEMPLATE.finditer(path))


def is_of_one_day(path: str) -> bool:
    return any(not match["up_to"] for match in TEMPLATE.finditer(path))


def on_day(path: str, date: str) -> str:
    """Return the path of that day's own partition."""
    return TEMPLATE.sub(lambda match: _written(date, match), path)


def as_glob(path: str, date: str | None) -> str:
    """Fill in `{{ ds }}`, and let `{{ up_to_ds }}` match every date. `partition_date` then tells which one it was."""
    return TEMPLATE.sub(lambda match: _written(_ANY_DATE if match["up_to"] else date, match), path) if date else path


def partition_date(pattern: str, date: str, path: str) -> str:
    """Return the date that `{{ up_to_ds }}` stands for in a path that the glob matched, or the latest of several."""
    marked = TEMPLATE.sub(lambda match: _MARK if match["up_to"] else _written(date, match), pattern).split("/")
    names, found = path.split("/"), []
    for depth, part in enumerate(marked):
        if _MARK in part:
            form = re.compile(fnmatch.translate(part).replace(_MARK, r"([12]\d{3}-?[01]\d-?[0-3]\d)"))
            places = names[marked.index("**") :] if "**" in marked[:depth] else names[depth : depth + 1]
            found += [day.replace("-", "") for match in map(form.match, places) if match for day in match.groups()]
    digits = max(found)
    return f"{digits[:4]}-{digits[4:6]}-{digits[6:]}"


def _written(date: str, template: re.Match[str]) -> str:
    return re.sub(r"-(?![^[]*\])", "", date) if template["nodash"] else date

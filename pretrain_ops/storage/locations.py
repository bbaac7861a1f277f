"""A location is a path or a URL. These functions work on its text, and touch no file."""

import os


def scheme_of(location: str) -> str:
    """Return a URL's scheme, or an empty string for a path."""
    scheme, separator, _ = location.partition("://")
    return scheme if separator else ""


def absolute(location: str) -> str:
    """Complete a location that a user typed."""
    return location.rstrip("/") if scheme_of(location) else os.path.abspath(os.path.expanduser(location))


def anchored(location: str, folder: str) -> str:
    """Put a relative path under a folder. Any other location stays as it is."""
    return location if scheme_of(location) or os.path.isabs(location) else join(folder, location)


def relative(location: str, start: str) -> str:
    """Return the way from one path to another. If either is a URL there is none, and the location stays as it is."""
    return location if scheme_of(location) or scheme_of(start) else os.path.relpath(location, start)


def join(folder: str, *names: str) -> str:
    return "/".join([folder.rstrip("/"), *names])


def base_name(location: str) -> str:
    return location.rpartition("/")[2]


def parent(location: str) -> str:
    return location.rpartition("/")[0]

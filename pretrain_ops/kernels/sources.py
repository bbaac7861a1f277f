"""The hash of all the source code that a module's kernels may depend on."""

import functools
import re
from pathlib import Path

import xxhash

_ROOT = Path(__file__).parents[2]
_COMPILER = "pretrain_ops.kernels.compiler"


@functools.cache
def source_hash(module: str) -> str:
    """Cover the module, the compiler, and all of this package that either imports, since constants are compiled in."""
    modules = [module, _COMPILER]
    for each in modules:
        modules += [name for name in _imports(each) if name not in modules]
    return xxhash.xxh3_64_hexdigest(b"".join(map(_source, modules)))


@functools.cache
def _imports(module: str) -> list[str]:
    found = []
    for origin, names in re.findall(
        r"\nfrom (pretrain_ops[\w.]*) import (\([^)]*|.*)", f"\n{_source(module).decode()}"
    ):
        found += [origin, *(f"{origin}.{name}" for name in re.findall(r"\b[a-z_0-9]+\b", names))]
    return [name for name in dict.fromkeys(found) if _source(name)]


@functools.cache
def _source(module: str) -> bytes:
    """Return a module's source, or nothing for a name that is not a module's."""
    place = _ROOT.joinpath(*module.split("."))
    return next(
        (path.read_bytes() for path in (place.with_suffix(".py"), place / "__init__.py") if path.is_file()), b""
    )

"""Finding a user's recipe or filter, and the source files that it is made of."""

import ast
import functools
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path

_OURS = __name__.partition(".")[0]


def load_class(kind: str, folder: str | None, base: type) -> type:
    """Import `module:Class`, from an installed module or from `folder`. A `ValueError` names the cause and the fix."""
    module_name, _, class_name = kind.partition(":")
    if not all(word.isidentifier() for word in [*module_name.split("."), class_name]):
        raise ValueError(f"'{kind}' should be a module and a class, like my_package.module:MyClass")
    if folder and folder not in sys.path:
        sys.path.append(folder)  # Last, so that a stray file there cannot hide an installed module.
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        is_absent = isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}.")
        fix = f". Install it, or put it in {folder} (the spec's code_path)" if is_absent and folder else ""
        raise ValueError(f"cannot import {module_name}: {type(error).__name__}: {error}{fix}") from error
    found = getattr(module, class_name, None)
    if not (inspect.isclass(found) and issubclass(found, base)):
        raise ValueError(f"{module.__file__} has no class {class_name} that is derived from {base.__name__}")
    if inspect.isabstract(found):
        raise ValueError(f"{kind} must define {' and '.join(sorted(vars(found)['__abstractmethods__']))}")
    return found


@functools.cache
def source_files(module_name: str) -> dict[str, bytes]:
    """Return the files of the module's top-level package and of those beside it that it imports, by their paths.

    The result is cached, like the import itself. Imports of installed libraries are not followed.
    """
    names, found = [module_name.partition(".")[0]], {}
    roots = {place.parent for place in _places(names[0])}
    neighbourhood = {root for root in roots if root.name not in ("site-packages", "dist-packages")}
    for name in names:
        for place in _places(name):
            if name == names[0] or place.parent in neighbourhood:
                for path in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
                    found[path.relative_to(place.parent).as_posix()] = source = path.read_bytes()
                    names += sorted(set(_imported_names(source)) - {*names, _OURS, "__main__"})
    return found


def _places(name: str) -> list[Path]:
    spec = importlib.util.find_spec(name)
    if spec and spec.submodule_search_locations:
        return list(map(Path, spec.submodule_search_locations))
    return [Path(spec.origin)] if spec and spec.origin and spec.origin.endswith(".py") else []


def _imported_names(source: bytes) -> Iterator[str]:
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:
        return  # Python cannot import this file, so its imports do not matter.
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]

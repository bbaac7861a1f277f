"""An sdist of the code that is running.

Build tools want a source tree, which an installed wheel does not have. So the archive is made here, from the
package's own folder and `distribution.py`, and comes out the same from a checkout and from a wheel.
"""

import functools
import gzip
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from pretrain_ops import distribution
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.protocols import own_code_of
from pretrain_ops.runners.requirements import worker_requirements
from pretrain_ops.spec import Spec
from pretrain_ops.spec.runner import PipelineSettings
from pretrain_ops.store.keys import key_of, key_of_bytes

ROOT_NAME = f"{distribution.NAME.replace('-', '_')}-{distribution.VERSION}"
FILE_NAME = f"{ROOT_NAME}.tar.gz"

_PACKAGE = Path(distribution.__file__).parent
_TIMESTAMP = 946_684_800  # Fixed, for the same bytes every time; a wheel's zip cannot hold one before 1980.


@functools.cache
def package_files() -> Mapping[str, bytes]:
    paths = sorted(path for pattern in ("*.py", *distribution.DATA_FILES) for path in _PACKAGE.rglob(pattern))
    return {f"pretrain_ops/{path.relative_to(_PACKAGE).as_posix()}": path.read_bytes() for path in paths}


def own_files(spec: Spec) -> dict[str, bytes]:
    """Return the source files of the user's own recipe and steps."""
    parts = [own_code_of(spec.recipe), *(step.own_code() for step in spec.curation_steps)]
    return dict(sorted(file for part in parts for file in part.items()))


def sdist_members(spec: Spec) -> dict[str, bytes]:
    """Return the sdist's files. For Beam it requires the workers' pinned versions, since they install no extras."""
    own_code = own_files(spec)
    for path in own_code:
        if path.partition("/")[0].removesuffix(".py") in ("pretrain_ops", "setup"):
            raise InputError(
                f"recipe: your module {path} has a name that the workers' package already uses. Rename it."
            )
    for_workers = isinstance(spec.runner, PipelineSettings)
    needs = (worker_requirements(spec), {}) if for_workers else (distribution.REQUIREMENTS, distribution.EXTRAS)
    return {
        "PKG-INFO": f"Metadata-Version: 2.1\nName: {distribution.NAME}\nVersion: {distribution.VERSION}\n".encode(),
        "pyproject.toml": _pyproject(*needs, list(own_code)).encode(),
        **package_files(),
        **own_code,
    }


def key_of_files(members: Mapping[str, bytes]) -> str:
    return key_of({name: key_of_bytes(content) for name, content in members.items()})


def write_files(members: Mapping[str, bytes], folder: Path) -> Path:
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def pack(members: Mapping[str, bytes]) -> bytes:
    return _pack(tuple(members.items()))


@functools.lru_cache(maxsize=2)  # A build on Beam needs the same archive for each of its pipelines.
def _pack(members: tuple[tuple[str, bytes], ...]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, content in members:
            member = tarfile.TarInfo(f"{ROOT_NAME}/{name}")
            member.size, member.mtime = len(content), _TIMESTAMP
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), compresslevel=1, mtime=0)


def _pyproject(requirements: Sequence[str], extras: Mapping[str, Sequence[str]], own_paths: Sequence[str]) -> str:
    folders = sorted({"pretrain_ops", *(path.partition("/")[0] for path in own_paths if "/" in path)})
    own_data = sorted({path.rpartition("/")[2] for path in own_paths if not path.endswith(".py")})
    tables: dict[str, dict[str, object]] = {
        "build-system": {"requires": ["setuptools>=69"], "build-backend": "setuptools.build_meta"},
        "project": {
            "name": distribution.NAME,
            "version": distribution.VERSION,
            "description": distribution.SUMMARY,
            "requires-python": distribution.PYTHON,
            "dependencies": requirements,
        },
        "project.optional-dependencies": {**extras},
        "project.scripts": {**distribution.SCRIPTS},
        **{
            f"project.entry-points.{json.dumps(group)}": {**entries}
            for group, entries in distribution.ENTRY_POINTS.items()
        },
        "tool.setuptools": {"py-modules": [path.removesuffix(".py") for path in own_paths if "/" not in path]},
        "tool.setuptools.packages.find": {"include": [f"{folder}*" for folder in folders]},
        "tool.setuptools.package-data": {"*": [*distribution.DATA_FILES, *own_data]},
    }
    # Strings and lists of strings are written alike in JSON and TOML.
    return "\n".join(
        f"[{table}]\n" + "".join(f"{json.dumps(key)} = {json.dumps(value)}\n" for key, value in entries.items())
        for table, entries in tables.items()
    )

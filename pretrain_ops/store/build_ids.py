"""A build has two ids: one for all that its manifest says, and one for what a trainer reads.

Renaming a corpus file changes the first and not the second, so it gives a new manifest and trains nothing again.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pretrain_ops.store.keys import key_of
from pretrain_ops.store.manifest import InputFile, Manifest

_NOT_IN_THE_ID: dict[str, Any] = {
    # These say when, where and from which wording of the spec the build was first made.
    **dict.fromkeys(("build_id", "created", "spec", "previous_build", "reasons"), True),
    "inputs": {"__all__": {"path", "fingerprint"}},
    "tokenizer": {"implied_settings", "implied_by_source"},
    "files": {"__all__": {"url", "fingerprint"}},
    # These follow from the records, and a build needs its id before they are read.
    **dict.fromkeys(("counts", "sources"), True),
}


def identified(manifest: Manifest, spec_folder: str) -> Manifest:
    """Return the manifest with its ids, and with each corpus file's name as seen from the spec."""
    inputs = [file.model_copy(update={"name": file.name_from(spec_folder)}) for file in manifest.inputs]
    manifest = manifest.model_copy(update={"inputs": inputs, "records_id": _records_id(manifest)})
    # Defaults are left out, so that a key which a later release adds changes no id.
    content = manifest.model_dump(mode="json", exclude=_NOT_IN_THE_ID, exclude_defaults=True)
    content["weights"] = _weights(manifest)
    content["files"] = key_of(content.get("files"))  # They hold no path, and are too many to search for one.
    return manifest.model_copy(update={"build_id": key_of(_map_strings(content, _path_shortener(inputs)))[:16]})


def _records_id(manifest: Manifest) -> str:
    """Without weights this was the first release's build id, which its checkpoints and model folders have."""
    weights = _weights(manifest)
    records = [[file.name, file.key, *weights.get(file.source, ())] for file in manifest.files]
    return key_of([records, manifest.noise] if manifest.noise else records)[:16]


def _weights(manifest: Manifest) -> dict[str, tuple[int, float]]:
    """Return each weighted source's place in the spec, which also decides the mix, and its weight."""
    sources = manifest.spec["corpus"].get("sources", {})
    return {name: (place, each["weight"]) for place, (name, each) in enumerate(sources.items()) if each["weight"]}


def _path_shortener(inputs: Sequence[InputFile]) -> Callable[[str], str]:
    """Return a function that turns "/home/me/a.csv, line 3" into "a.csv, line 3", so that a project can be moved."""
    names = {file.path: file.name for file in inputs}
    lengths = sorted(set(map(len, names)), reverse=True)

    def shorten(text: str) -> str:
        length = next((length for length in lengths if text[:length] in names), None) if "/" in text else None
        return f"{names[text[:length]]}{text[length:]}" if length else text

    return shorten


def _map_strings(content: Any, change: Callable[[str], str]) -> Any:
    if isinstance(content, dict):
        return {key: _map_strings(value, change) for key, value in content.items()}
    if isinstance(content, list):
        return [_map_strings(value, change) for value in content]
    return change(content) if isinstance(content, str) else content

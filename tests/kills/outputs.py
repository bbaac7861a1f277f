"""What must hold of an output, judged by the files that undisturbed builds leave."""

import json
import re

# These hold the time, an inode, or how much the run reused. A build's manifest is compared without such keys.
_VARYING = re.compile(
    r"builds/\w+/(manifest\.json|report\.html|summary\.json)"
    r"|store/(history/.*|records/(\w+/\w+|validated)\.json)"
)
_ABOUT_THE_RUN = ("created", "reasons", "previous_build")
_REMOVED_ONCE_EXPIRED = re.compile(r"store/(claims|tokenizers)/\.\w+\.partial")


def read_files(output):
    return {str(path.relative_to(output)): path.read_bytes() for path in output.rglob("*") if path.is_file()}


def finished_files(output, wanted):
    """Return those of the wanted record files that have a sidecar, each with what a second writing would change."""
    paths = (output / name for name in wanted if name.startswith("store/records/") and not name.endswith(".json"))
    facts = {path: path.stat() for path in paths if path.with_suffix(".json").exists() and path.suffix != ".offsets"}
    return {path: (each.st_ino, each.st_mtime_ns) for path, each in facts.items()}


def check_nothing_is_lost(files, before, after):
    """`before` and `after` are the files that an undisturbed build starts from and ends with."""
    for name, content in files.items():
        if name.endswith(".json"):
            assert content.rstrip().endswith((b"}", b"]")), f"{name} is half written"
        if (name in before or name in after) and not _VARYING.fullmatch(name):
            assert content in (before.get(name), after.get(name)), f"{name} has other bytes"

    published = {name.removesuffix("manifest.json") for name in files if name.endswith("/manifest.json")}
    if "LATEST" in files or "LATEST" in before:
        assert f"builds/{files['LATEST'].decode().strip()}/" in published, "LATEST names no build"
    for folder in published:
        whole = after if f"{folder}manifest.json" in after else before
        assert _manifest(files, folder) == _manifest(whole, folder)
        stored = [f"store/records/{file['key'][:2]}/{file['key']}" for file in _manifest(whole, folder)["files"]]
        missing = [name for name in whole if name.startswith((folder, "store/index/", *stored)) and name not in files]
        assert not missing, f"{folder} lacks {missing}"


def check_same_files(files, after):
    assert files["LATEST"] == after["LATEST"]
    names = {name for name in files if not _REMOVED_ONCE_EXPIRED.fullmatch(name)}
    assert names == after.keys(), f"left over: {names - after.keys()}; missing: {after.keys() - names}"


def _manifest(files, folder):
    return {
        key: value for key, value in json.loads(files[f"{folder}manifest.json"]).items() if key not in _ABOUT_THE_RUN
    }

import json

import pytest

from pretrain_ops.errors import InputError, ValidationError
from pretrain_ops.storage import files
from pretrain_ops.store.manifest import FORMAT_VERSION
from pretrain_ops.store.output import Output

MANIFEST = {
    "format_version": 1,
    "build_id": "ab12",
    "created": "2025-01-01T00:00:00Z",
    "tokenizer": {"name": "spiece.model", "key": "cd34", "vocab_size": 1000, "special_ids": {}},
    "tally": {"inputs": 0, "dropped": {}, "filtered": {}, "unknown_words": {}, "counts": {}},
    **{key: {} for key in ("spec", "versions", "layout", "counts")},
    **{key: [] for key in ("inputs", "shards", "features", "files")},
}


def build_with(folder, manifest):
    build = Output(folder).build("ab12")
    files.write_bytes(build.manifest_path, manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode())
    return build


def test_latest_names_the_build_that_was_set_last(folder):
    output = Output(folder)
    assert output.latest() is None
    output.set_latest("ab12")
    output.set_latest("cd34")
    assert output.latest().path == f"{folder}/builds/cd34"
    assert files.read_bytes(f"{folder}/LATEST") == b"cd34\n"


@pytest.mark.parametrize("content", [b"", b"../elsewhere", b"ab12\ncd34\n", b"\xff\0"])
def test_a_damaged_latest_is_named(folder, content):
    files.write_bytes(f"{folder}/LATEST", content)
    with pytest.raises(ValidationError, match="LATEST does not hold a build's id"):
        Output(folder).latest()


def test_a_manifest_is_read_whatever_keys_a_later_release_added(folder):
    manifest = build_with(folder, MANIFEST | {"added": 1}).manifest()
    assert manifest.model_dump(mode="json", exclude_unset=True) == MANIFEST


def test_a_later_format_is_refused_whatever_it_holds(folder):
    with pytest.raises(InputError, match=f"format version {FORMAT_VERSION + 1}, .* Upgrade"):
        build_with(folder, {"format_version": FORMAT_VERSION + 1}).manifest()


@pytest.mark.parametrize(
    ("manifest", "fault"),
    [(b'{"build_id": "a', "JSON"), (b"\xff", "JSON"), ([], "object"), (MANIFEST | {"files": [{}]}, "files 0 name")],
)
def test_a_damaged_manifest_is_named(folder, manifest, fault):
    with pytest.raises(ValidationError, match=rf"ab12/manifest\.json is damaged .*{fault}"):
        build_with(folder, manifest).manifest()


def test_a_missing_manifest_is_named(folder):
    with pytest.raises(ValidationError, match=r"ab12/manifest\.json is missing"):
        Output(folder).build("ab12").manifest()

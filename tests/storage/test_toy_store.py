"""A store that the product has never heard of works with every command, given its file and one line."""

from pretrain_ops.storage import files
from tests.project import contents, records_id


def test_a_toy_store_holds_a_corpus_a_tokenizer_and_a_build(project, spiece_model, toy):
    on_disk = project.build()
    for source in project.folder.glob("corpus/*"):
        files.write_bytes(f"{toy}/corpus/{source.name}", source.read_bytes())
    files.write_bytes(f"{toy}/spiece.model", spiece_model.read_bytes())
    project.configure(
        output=f"{toy}/out",
        corpus=project.spec["corpus"] | {"paths": [f"{toy}/corpus/*"]},
        tokenizer={"path": f"{toy}/spiece.model"},
    )

    built = project.build()

    assert records_id(built) == records_id(on_disk)
    assert built["build_id"] == files.read_bytes(f"{toy}/out/LATEST").decode().strip()
    assert [files.read_bytes(url) for url in built["splits"]["train"]["files"]] == list(contents(on_disk).values())
    assert project.build()["shards"]["built"] == 0
    for command in ("validate", "inspect"):
        result = project.run(command, f"{toy}/out")
        assert result.status == 0, result.err

    files.write_bytes(stray := f"{toy}/out/store/records/00/{'0' * 32}.tfrecords", b"No build needs this.")
    assert (project.on_spec("gc").status, files.exists(stray)) == (0, False)
    assert project.build()["shards"]["built"] == 0

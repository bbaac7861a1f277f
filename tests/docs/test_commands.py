"""The manual's command lines: all are parsed, and two pages are followed."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pretrain_ops.cli.arguments import SCRIPTS, parse_arguments
from tests.docs.pages import DOCS, PAGES, REPOSITORY, code_blocks, code_spans, command_lines
from tests.media.trees import pack, write_talks, write_trajectories
from tests.project import PROGRAM
from tests.recipes.examples import wordpiece_vocabulary
from tests.recipes.tapas_cases import as_txtpb, sound_interactions


def shown(program):
    """The arguments of each of its command lines, in blocks and in sentences."""
    for page in PAGES:
        texts = [*(block.content for block in code_blocks(page, "sh", "")), *code_spans(page)]
        for line in "\n".join(texts).replace("\\\n", " ").splitlines():
            if found := re.match(rf"(?:\$ |\w+=\w+ |for .*; do |\.venv/bin/)?{program} ([^…>;]+)", line):
                yield page.name, shlex.split(found[1], comments=True)


def test_every_command_line_parses():
    lines = [(page, words) for page, words in shown("pretrain-ops") if words[0] not in (*SCRIPTS, "$command")]
    assert len(lines) > 20
    for page, words in lines:
        names_only_the_command = len(words) == 1
        try:
            parse_arguments([*words, "--help"] if names_only_the_command else words)
        except SystemExit as stop:
            assert stop.code == 0, f"{page}: {words}"  # noqa: PT017


def test_every_make_target_exists():
    targets = {words[0] for _, words in shown("make")}
    assert {"demo", "test"} <= targets
    subprocess.run(["make", "--dry-run", *targets], cwd=REPOSITORY, check=True, stdout=subprocess.DEVNULL)


def test_moving_from_the_scripts_works_as_written(project, spiece_model, monkeypatch):
    folder = project.folder
    monkeypatch.chdir(folder)
    shutil.copy(spiece_model, "spiece.model")
    Path("vocab.txt").write_text(wordpiece_vocabulary())
    Path("interactions.txtpb").write_bytes(as_txtpb(sound_interactions(5)))
    write_talks(folder / "talks", 2)
    pack(folder / "talks", "TEDLIUM_release-3.tgz")
    write_trajectories(folder / "hdf5", 2)
    pack(folder / "hdf5", "robonet_v3.tar.gz")

    for block in code_blocks(DOCS / "drop-in.md", "sh"):
        for program, *words in command_lines(block.content):
            is_redirected = ">" in words
            result = project.run(*(words[:-2] if is_redirected else words))
            assert (program, result.status) == ("pretrain-ops", 0), result.err
            assert "is not a flag" not in result.err
            if is_redirected:
                Path(words[-1]).write_text(result.out)

    (from_the_spec,) = folder.glob("out/books/builds/*/tfrecords/*")
    assert from_the_spec.read_bytes() == Path("bert.tfrecord").read_bytes()
    assert len(list(folder.glob("out/my_*/builds/*/tfrecords/features.json"))) == 2


def as_shell(block):
    if block.info == "yaml":
        return f"cat > {block.content.split()[1]} <<'EOF'\n{block.content}EOF"
    if block.info == "python":
        return f"python - <<'EOF'\n{block.content}EOF"
    return re.sub(r"(?m)^.*(pip install|-m venv).*$", "", block.content)  # This environment has it all.


@pytest.mark.system
def test_the_tutorial_works_as_written(tmp_path):
    (tmp_path / "demo").symlink_to(REPOSITORY / "demo")
    programs = [
        f'pretrain-ops() {{ {shlex.join(PROGRAM)} "$@"; }}',
        f'python() {{ {shlex.quote(sys.executable)} "$@"; }}',
    ]
    script = "\n".join([*programs, *map(as_shell, code_blocks(DOCS / "tutorial.md", "sh", "yaml", "python"))])
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}

    ran = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stderr
    assert "warning:" not in ran.stderr
    assert "train.tfrecord, record 0: " in ran.stdout
    first, last = map(float, re.search(r"the loss went from (\S+) to (\d+\.\d+)", ran.stdout).groups())
    assert first == pytest.approx(8.3, abs=0.2)
    assert last < first - 1
    assert "the" in [line.split()[0] for line in ran.stdout.splitlines()[-5:]]

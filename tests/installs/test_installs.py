"""Installed outside the checkout. One build starts with no compiled kernels, and the rest share the checkout's."""

import email
import json
import shutil
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml

from pretrain_ops import distribution
from pretrain_ops.pipeline.sdist.build_sdist import build_sdist
from pretrain_ops.recipes import KINDS
from pretrain_ops.runners import sdist
from pretrain_ops.spec import load_spec
from tests.airflow.airflow_home import REPOSITORY
from tests.airflow.workspace import TRAINER
from tests.installs.environments import HEAVY, Environment, build_wheel, commit_source
from tests.kernel_cache import SHARED_KERNELS
from tests.project import Project, contents
from tests.recipes.examples import MEDIA, TEXT_KINDS, set_up
from tests.samples import english_lines
from tests.tokenization.test_hub import serving_a_hub

pytestmark = pytest.mark.system

MOST_MEGABYTES = 600
FROM_THE_HUB = "from pretrain_ops.tokenization.hub import download; print(download('team/bert', 'vocab.txt'))"
TASKS = "build_sdist prepare_tokenizer split_corpus generate_tfrecords validate_records launch_training"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def user(tmp_path):
    yield (environment := Environment(tmp_path / "user"))
    shutil.rmtree(environment.prefix)


@pytest.fixture
def example(tmp_path, spiece_model, capfd):
    return lambda kind, name=None: set_up(Project(tmp_path / (name or kind), spiece_model, capfd), kind)


def check_build(user, project):
    built = json.loads(user.run("pretrain-ops", "build", project.spec_path, "--json"))

    assert contents(built) == contents(project.build("output=by-the-checkout")) != {}
    assert Path(built["path"], "report.html").is_file()


def check_curation(user, project):
    """These steps need what a wheel could lack: a compiled dependency, a model's file and kernels."""
    german = "Der Zug fährt am Morgen von Berlin nach München, und die Reisenden lesen dabei ihre Zeitung."
    english = " ".join(english_lines()[:30])
    texts = {"first": english, "copy": f"{english} Again.", "german": german, "mail": "Please write to ann@mail.com."}
    project.write_corpus("\n".join(json.dumps({"id": name, "text": texts[name]}) for name in texts), suffix="jsonl")
    steps = [{"language": {"keep": ["en"]}}, "dedup_minhash", "pii"]
    project.configure(corpus={"paths": ["corpus"]}, curate=steps, record_format="parquet")
    project.configure(validation={"max_dropped_rate": 1})

    built = json.loads(user.run("pretrain-ops", "build", project.spec_path, "--json"))

    kept, dropped = (pq.read_table(Path(built["path"], name)).to_pydict() for name in ("tfrecords", "dropped"))
    assert dict(zip(dropped["id"], dropped["stage"], strict=True)) == {"copy": "dedup_minhash", "german": "language"}
    assert (kept["id"], "ann@" in kept["text"][1]) == (["first", "mail"], False)


def test_the_wheel_holds_the_package_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    about = f"{sdist.ROOT_NAME}.dist-info"
    metadata = email.message_from_string(members[f"{about}/METADATA"].decode())
    package = (path for path in (REPOSITORY / "pretrain_ops").rglob("*") if "__pycache__" not in path.parts)

    assert {name for name in members if not name.startswith(about)} == {
        path.relative_to(REPOSITORY).as_posix() for path in package if path.is_file()
    }
    assert {"pretrain_ops/py.typed", f"{about}/licenses/LICENSE"} <= members.keys()
    assert (metadata["Version"], metadata["License-Expression"]) == (distribution.VERSION, "Apache-2.0")
    assert {"airflow", "beam", "gcp", "train", "media", "all"} <= set(metadata.get_all("Provides-Extra"))
    assert metadata.get_payload() == (REPOSITORY / "README.md").read_text()


def test_a_read_only_install_of_the_wheel_builds_each_recipe_of_the_core(wheel, user, example):
    user.install("--link-mode=copy", wheel)
    user.variables["PYTHONPYCACHEPREFIX"] = str(user.temporary / "bytecode")  # Else each command compiles its imports.
    assert not user.installed() & HEAVY
    assert user.megabytes() < MOST_MEGABYTES

    with user.read_only():
        for folder in (user.home, user.prefix):
            assert "PermissionError" in user.attempt("python", "-c", f"open({str(folder / 'a')!r}, 'w')").stderr
        for kind in KINDS:
            assert yaml.safe_load(user.run("pretrain-ops", "init", kind))["recipe"]["kind"] == kind
        check_build(user, example("packed"))
        assert list(user.temporary.glob("pretrain-ops-*/kernels/pretrain_ops.*"))
        user.variables |= SHARED_KERNELS
        for kind in (kind for kind in TEXT_KINDS if kind != "packed"):
            check_build(user, project := example(kind))
        user.run("pretrain-ops", "validate", project.output)
        user.run("pretrain-ops", "inspect", project.output)
        check_curation(user, example("documents", "curated"))
        with serving_a_hub() as user.variables["HF_ENDPOINT"]:
            assert user.run("python", "-c", FROM_THE_HUB) == "b'[UNK]\\nnew\\n'\n"


def test_an_install_from_git_builds_and_curates_and_names_each_extra_that_it_lacks(user, example, tmp_path):
    user.variables |= SHARED_KERNELS
    user.install(commit_source(tmp_path / "repository"))
    assert not user.installed() & HEAVY

    check_build(user, packed := example("packed"))
    check_curation(user, example("documents"))

    needs = [
        *(("media", "build", example(kind).spec_path) for kind in MEDIA),
        ("chinese", "build", example("labelled").spec_path, "--set=recipe.to_simplified=true"),
        ("beam", "build", packed.spec_path, "--set=runner.kind=beam"),
        ("train", "train", packed.spec_path, "--set=training={kind: builtin, model: tiny, steps: 1}"),
    ]
    for extra, *arguments in needs:
        refused = user.attempt("pretrain-ops", *arguments)
        assert (refused.returncode, f'pip install "pretrain-ops[{extra}]"' in refused.stderr) == (2, True), refused


def test_two_lines_run_the_whole_chain_in_an_existing_airflow(wheel, user, project):
    home = user.home / "airflow"
    user.variables |= {
        **SHARED_KERNELS,
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",  # The default asks DNS.
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
    }
    user.install("apache-airflow")
    user.run("airflow", "db", "migrate")
    user.install(f"{wheel}[airflow]")
    trainer = [sys.executable, "-P", str(TRAINER), str(project.folder), "succeed", "{flags}"]
    project.configure(training={"kind": "command", "command": trainer}, airflow={"retries": 0})
    (home / "dags").mkdir(exist_ok=True)
    (home / "dags/books.py").write_text(
        f"from pretrain_ops.airflow import make_dag\ndag = make_dag({str(project.spec_path)!r})\n"
    )

    user.run("airflow", "dags", "test", "pretrain_test")

    with closing(sqlite3.connect(home / "airflow.db")) as database:
        states = dict(database.execute("SELECT task_id, state FROM task_instance"))
    assert states == dict.fromkeys(TASKS.split(), "success")
    build = project.output / "builds" / (project.output / "LATEST").read_text().strip()
    assert json.loads((project.folder / "calls").read_text())["record_info_dir"] == str(build / "tfrecords")
    assert not user.installed() & {"tensorflow", "apache_airflow_providers_google", "google_auth"}
    (stored,) = project.output.glob("store/sdists/*/*")
    assert stored.read_bytes() == Path(build_sdist(load_spec(project.spec_path, ["output=other"])).path).read_bytes()

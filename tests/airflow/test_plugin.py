"""The Pretraining page, on a real API server that is served under a path."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import uvicorn

from pretrain_ops.errors import ValidationError
from pretrain_ops.progress import Progress
from pretrain_ops.store import status
from pretrain_ops.store.output import Output
from pretrain_ops.tracing.queries import trace_step, trace_text
from pretrain_ops.training.progress import TrainingProgress
from pretrain_ops.ui import explorer
from pretrain_ops.ui.serve import app_for
from tests.airflow.airflow_home import REPOSITORY, AirflowHome, free_port, kill_trees, wait_until
from tests.airflow.services import Api, wait_for_server
from tests.airflow.workspace import Workspace
from tests.report.pages import HOSTILE, Page
from tests.samples import byte_level_tokenizer
from tests.ui.chromium import check_look, chromium, log_in, new_page
from tests.ui.story import ODD_ID, SPIKE, Story

pytestmark = pytest.mark.system

PASSWORDS = {"admin": "a password", "guest": "another"}


@pytest.fixture(scope="module")
def own_home(tmp_path_factory):
    """The page reads the output of every DAG, and other tests leave some whose outputs are on gs://."""
    with closing(AirflowHome(tmp_path_factory.mktemp("airflow"))) as home:
        yield home


@pytest.fixture(scope="module")
def site(own_home, tmp_path_factory):
    """`pretrain_open` has a `Story`, and `pretrain_empty` no build. `pretrain_closed` has one, in an odd folder."""
    home, folder, port = own_home, tmp_path_factory.mktemp("site"), free_port()
    byte_level_tokenizer().save(str(folder / "tokenizer.json"))
    workspace = Workspace(home, folder, "closed", folder / "tokenizer.json")
    workspace.output = folder / "<img src=x>"
    workspace.write_corpus([HOSTILE] * 50)
    spec = workspace.write_spec(recipe={"kind": "packed", "seq_len": 200})
    story = Story(tmp_path_factory.mktemp("story"))
    specs = [spec, workspace.write_spec(home.specs / "empty.yaml", name="empty", output=str(folder / "<b>none"))]
    specs.append(Path(shutil.copy(story.project.spec_path, home.specs / "open.yaml")))
    built = workspace.build(spec)
    assert home.cli("dags", "reserialize").status == 0
    for path in specs:  # The API server needs none.
        path.unlink()
    (folder / "passwords.json").write_text(json.dumps(PASSWORDS))
    shutil.copy(REPOSITORY / "tests/airflow/one_dag_auth.py", folder)
    url = f"http://127.0.0.1:{port}/airflow"
    settings = {
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(REPOSITORY / "plugins"),
        "AIRFLOW__CORE__AUTH_MANAGER": "one_dag_auth.OneDagAuthManager",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,guest:viewer",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(folder / "passwords.json"),
        "PYTHONPATH": os.pathsep.join([str(folder), *filter(None, [os.environ.get("PYTHONPATH")])]),
    }
    with home.with_variables(settings):
        server, log = home.start("api-server", "--apps", "core", "--host", "127.0.0.1", "--port", str(port))
    try:
        wait_for_server(server, log, port)
        users = {name: Api(url).log_in(name, password) for name, password in PASSWORDS.items()}
        build = f"/pretraining/dags/pretrain_closed/builds/{built.build_id}"
        yield SimpleNamespace(
            **users, nobody=Api(url), workspace=workspace, build_id=built.build_id, build=build, story=story, url=url
        )
    finally:
        kill_trees([server])


def page_of(site, path="/pretraining/"):
    reply = site.admin.get(path)
    assert reply.status == 200, reply.text
    return Page(reply.text)


def closed_paths(site):
    return [
        "/pretraining/dags/pretrain_closed",
        f"{site.build}/report.html",
        f"{site.build}/manifest.json",
        *(f"{site.build}/{view}" for view in ("records", "documents?q=a", "dropped", "compare")),
    ]


def test_the_plugin_is_loaded_once_and_the_package_is_a_provider(site):
    plugins = site.admin.ask("GET", "/api/v2/plugins")["plugins"]
    [[view]] = [plugin["external_views"] for plugin in plugins if plugin["name"] == "pretrain_ops"]
    assert (view["name"], view["href"]) == ("Pretraining", "/airflow/pretraining/")
    assert site.admin.ask("GET", "/api/v2/plugins/importErrors")["import_errors"] == []
    providers = site.admin.ask("GET", "/api/v2/providers")["providers"]
    assert "pretrain-ops" in [provider["package_name"] for provider in providers]


def test_the_plugins_folder_brings_it_when_the_package_is_not_installed(own_home):
    found = own_home.call("tests.airflow.probes:plugins_without_entry_points", REPOSITORY / "plugins")
    assert found == (["pretrain_ops"], {})


def test_nothing_is_served_without_a_login(site):
    paths = ["/pretraining/", *closed_paths(site), "/pretraining/dags/absent"]
    assert {site.nobody.get(path).status for path in paths} == {401}


def test_a_user_sees_only_the_dags_that_they_may_read(site):
    assert {site.guest.get(path).status for path in closed_paths(site)} == {403}
    assert {site.admin.get(path).status for path in closed_paths(site)} <= {200, 202}
    overview = site.guest.get("/pretraining/").text
    assert ("pretrain_open" in overview, "pretrain_closed" in overview, site.build_id in overview) == (
        True,
        False,
        False,
    )
    by_another_dag = f"{site.build}/report.html".replace("closed", "open")
    assert site.guest.get(by_another_dag).status == 404
    assert site.guest.get(f"{site.build}/report.html?dag_id=pretrain_open").status == 403
    assert site.guest.get("/pretraining/dags/pretrain_closed/trainings/any").status == 403
    assert (
        site.guest.get(f"/pretraining/dags/pretrain_open/builds/{site.story.first}/compare?to={site.build_id}").status
        == 404
    )


def test_there_is_no_way_out_of_the_output_folder(site):
    output, outside = site.workspace.output, site.workspace.folder / "outside"
    shutil.copytree(output / "builds" / site.build_id, outside)
    (outside / "report.html").write_text("a secret")
    (output / "builds/aa").symlink_to(outside)
    (output / "builds/bb").mkdir()
    (output / "builds/bb/report.html").symlink_to(outside / "report.html")
    ways = [
        "builds/aa/report.html",
        "builds/bb/report.html",
        "../outside/report.html",
        "%2E%2E/outside/report.html",
        "builds/..%2F..%2Foutside/report.html",
        "builds/%2E%2E/report.html",
        f"builds/{site.build_id}/..%2F..%2F..%2Foutside%2Freport.html",
        f"builds/{site.build_id}/summary.json",
        "builds/%00/report.html",
        "builds/aa/records",
        "builds/aa/documents?q=secret",
        f"builds/{site.build_id}/compare?to=aa",
        f"builds/{site.build_id}/compare?to=../../outside",
        "trainings/%2E%2E",
        "trainings/..%2F..%2Foutside",
    ]

    replies = [site.admin.get(f"/pretraining/dags/pretrain_closed/{way}") for way in ways]

    assert [(reply.status in (404, 422), "a secret" in reply.text) for reply in replies] == [(True, False)] * len(ways)
    assert "builds/aa" not in page_of(site).html


def test_corpus_text_and_names_stay_text(site):
    reply, overview = site.admin.get(f"{site.build}/report.html"), page_of(site)
    report = Page(reply.text)

    assert (HOSTILE in report.text, report.tags["script"], report.tags["img"]) == (True, 0, 0)
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert "script-src" not in reply.headers["Content-Security-Policy"]
    assert ("<b>none" in overview.text, overview.tags["b"]) == (True, 0)


def test_the_page_has_the_latest_build_experiments_and_failures_with_links_that_work(site, tmp_path):
    workspace = site.workspace
    experiment = workspace.build(workspace.write_spec(tmp_path / "a.yaml", recipe={"kind": "packed", "seq_len": 99}))
    (workspace.output / "LATEST").write_text(site.build_id)
    (workspace.output / "builds" / experiment.build_id / "tfrecords/stray").touch()
    with pytest.raises(ValidationError):
        workspace.build(tmp_path / "a.yaml")

    page = page_of(site)

    for state, build_id in [
        ("latest", site.build_id),
        ("validated", experiment.build_id),
        ("failed", experiment.build_id),
    ]:
        assert f"{build_id} {state}" in page.text
    assert "recipe.seq_len: 99" in page.text
    links = {link.removeprefix("/airflow") for link in page.links if "pretrain_closed/" in link}
    assert [site.admin.get(link).status in (200, 202) for link in links] == [True] * 6


def test_the_page_has_live_progress_with_the_time_left(site, monkeypatch):
    monkeypatch.setattr(status, "SECONDS_BETWEEN_WRITES", 0.1)

    with status.showing_status(Output(str(site.workspace.output))):
        Progress("Writing", 12, "shards").advance(3)
        wait_until(
            lambda: re.search(
                r"Writing: 3 of 12 shards\|about 0:\d\d:\d\d left", page_of(site).sections["pretrain_closed"]
            )
        )
        TrainingProgress(steps_done=0, steps=5000).update(step=1000, loss=1, tokens=1)
        wait_until(lambda: "Training: 1,000 of 5,000 steps|about " in page_of(site).sections["pretrain_closed"])
    assert " left" not in page_of(site).text


@pytest.mark.parametrize("steps", [1, 300, 50_000])
def test_the_page_has_loss_curves_of_any_length(site, steps):
    metrics = site.workspace.output / f"models/<b>{steps}/metrics.jsonl"
    metrics.parent.mkdir(parents=True)
    lines = [
        json.dumps({"step": step, "loss": 9 / step if step != 7 else float("nan")}) for step in range(1, steps + 1)
    ]
    metrics.write_text("\n".join([*lines, '{"step": 99999, "lo']))

    page = page_of(site, "/pretraining/dags/pretrain_closed")

    assert re.search(rf"<b>{steps}[^<]*from 9.000 to {9 / steps:.3f}, at step {steps:,}", page.text)
    assert (page.tags["b"], "nan" in page.html.partition("<body>")[2], len(page.html) < 50_000) == (0, False, True)


def test_the_page_has_the_validation_loss(site):
    folder = site.workspace.output / "models/judged"
    folder.mkdir(parents=True)
    (folder / "metrics.jsonl").write_text('{"step": 1, "loss": 3}\n{"step": 2, "loss": 2}\n')
    (folder / "validation.jsonl").write_text('{"step": 2, "loss": 2.5, "loss/web": 2.75}\n')
    page = page_of(site, "/pretraining/dags/pretrain_closed")
    assert (
        "validation (dots) 2.500, at step 2; by source: web 2.750" in page.text,
        'd="M100.00,50.00h0"' in page.html,
    ) == (True, True)


def test_one_outputs_fault_does_not_hide_the_others(site):
    latest = site.workspace.output / "LATEST"
    latest.write_text("junk")
    try:
        page = page_of(site)
    finally:
        latest.write_text(site.build_id)
    assert "does not hold a build's id" in page.sections["pretrain_closed"]
    assert "No build yet" in page.sections["pretrain_empty"]


@pytest.fixture(scope="module")
def visitor(site):
    """A browser that asks for a report without a login, and is led back to it by the login of a user of one DAG."""
    with chromium() as browser:
        page, errors = new_page(browser, f"{site.url}/pretraining/dags/pretrain_open/")
        page.goto(f"builds/{site.story.first}/report.html")
        log_in(page, "guest", PASSWORDS["guest"])
        page.get_by_text("Every record passed every check").wait_for()
        yield page, errors


@pytest.fixture
def page(visitor, site):
    page, errors = visitor
    errors.clear()
    page.goto(f"{site.url}/pretraining/dags/pretrain_open")
    yield page
    assert errors == []


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def open_view(page, name):
    page.get_by_role("row").filter(has=page.locator(".badge.latest")).get_by_role("link", name="Explore").click()
    link(page, name).click()


def test_the_history_has_each_publication_and_a_report_leads_back_to_it(page, site, tmp_path):
    story, rows = site.story, page.locator(".history tbody tr").all_inner_texts()

    assert [row.split()[:2] for row in rows[:3]] == [
        [story.experiment, "experiment"],
        [story.first, "latest"],
        [story.edited, "validated"],
    ]
    assert re.search(r"Returned to this build\..*web\.jsonl changed", rows[1])
    assert ("recipe.seq_len: 100" in rows[0], "less corpus" in rows[2], "no earlier build" in rows[3]) == (True,) * 3
    check_look(page, tmp_path / "history")
    link(page, story.first).click()
    page.get_by_text("Returned to this build.").wait_for()
    assert "manual\t0\t0\t0\nweb\t1\t1\t1" in page.inner_text("main")
    check_look(page, tmp_path / "report")
    link(page, "Pretraining").click()
    assert page.get_by_role("heading", level=2).all_inner_texts() == ["pretrain_open"]


def test_a_held_and_a_pinned_build_are_marked(page, site, tmp_path):
    project, story = site.story.project, site.story
    for command in ("pin", "rollback"):
        assert project.run(command, project.spec_path, story.edited).status == 0
    try:
        page.get_by_text(f"LATEST is held at {story.edited}").wait_for()
        newest = page.locator(".history tbody tr").first.inner_text()
        assert (newest.startswith(f"{story.edited} latest held pinned"), "rollback" in newest) == (True, True)
        check_look(page, tmp_path / "held")
    finally:
        assert project.run("promote", project.spec_path, story.first).status == 0


def test_curves_say_what_was_changed_and_how_they_ended_and_the_specs_own_stays(page, site, tmp_path):
    link(page, "All specs").click()
    captions = [" ".join(each.split()) for each in page.locator("figcaption").all_inner_texts()]

    assert [re.sub(r" \d{4}-\S+ \S+ UTC, on \w{8}", " |", each) for each in captions] == [
        "The spec's own settings | finished",
        "learning_rate: 0.5 | experiment diverged",
        "dropout: 0.3 | experiment unfinished",
    ]
    check_look(page, tmp_path / "curves")


def test_the_bar_goes_when_its_process_is_killed_and_names_what_compiles(page, site, tmp_path):
    program = """if True:
        import sys
        from pretrain_ops.store import output, status
        from pretrain_ops.training.progress import TrainingProgress
        with status.showing_status(output.Output(sys.argv[1]), "training"), TrainingProgress(0, 400) as progress:
            input()
            progress.update(step=84, loss=1, tokens=1)
            input()
    """
    with subprocess.Popen([sys.executable, "-c", program, site.story.project.output], stdin=subprocess.PIPE) as trainer:
        page.get_by_text("Compiling the model").wait_for()
        os.write(trainer.stdin.fileno(), b"\n")
        page.get_by_text("Training: 84 of 400 steps").wait_for()
        check_look(page, tmp_path / "bar")
        trainer.kill()
    page.get_by_text("Training: 84 of 400 steps").wait_for(state="detached", timeout=60_000)


def test_records_are_browsed_by_source_each_with_its_documents(page, tmp_path):
    open_view(page, "Records")
    link(page, "Next").click()
    link(page, "Record 10").wait_for()
    link(page, "source web").click()
    first = page.locator(".record").filter(has=page.get_by_role("link", name=ODD_ID))

    assert (f"A page with {HOSTILE} in it." in first.inner_text(), "web.jsonl, line 1" in first.inner_text()) == (
        True,
        True,
    )
    assert "manual" not in " ".join(page.locator(".origins").all_inner_texts())
    check_look(page, tmp_path / "records")
    first.get_by_role("heading").get_by_role("link").click()
    page.locator(".document").get_by_text(f"A page with {HOSTILE} in it.").wait_for()
    check_look(page, tmp_path / "record")


def test_a_document_is_found_by_phrase_or_id_with_its_records_or_why_it_was_dropped(page, tmp_path):
    open_view(page, "Find a document")
    page.get_by_role("searchbox").fill(HOSTILE)
    page.keyboard.press("Enter")
    kept, dropped = page.locator(".document").nth(0), page.locator(".document").nth(1)

    assert (kept.locator("mark").inner_text(), "kept in 1 train record" in kept.inner_text()) == (HOSTILE, True)
    assert re.search(rf"a-copy.*dropped by dedup_exact.* duplicate of {re.escape(ODD_ID)}", dropped.inner_text(), re.S)
    check_look(page, tmp_path / "search")
    dropped.get_by_role("link", name=ODD_ID).click()
    page.wait_for_url("**/documents?by=id*")
    page.locator(".document .line a").click()
    page.locator(".sample").get_by_text(HOSTILE).wait_for()


def test_a_long_search_shows_its_progress_and_then_its_answer(page, site, monkeypatch):
    """It is served from this process, in which the search can be held up."""
    gate = threading.Event()

    def held_up(*arguments, progress, **others):
        return trace_text(*arguments, progress=lambda *at: (progress(*at), gate.wait()), **others)

    monkeypatch.setattr(explorer, "trace_text", held_up)
    server = uvicorn.Server(uvicorn.Config(app_for(str(site.story.project.output)), log_config=None))
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    try:
        page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/builds/{site.story.first}/documents?q=page+with")
        page.get_by_text(re.compile(r"Searching: 1 of \d+ shards")).wait_for()
        gate.set()
        link(page, "a-copy").wait_for()
    finally:
        gate.set()
        server.should_exit = True


def test_a_dropped_duplicate_stands_beside_the_copy_that_stayed(page, tmp_path):
    open_view(page, "Dropped")
    dropped, kept = (page.locator(".pair").first.locator(".document").nth(side) for side in (0, 1))

    assert ("a-copy" in dropped.inner_text(), "kept in" in kept.inner_text()) == (True, True)
    assert [side.locator(".text").inner_text() for side in (dropped, kept)] == [f"A page with {HOSTILE} in it."] * 2
    assert dropped.bounding_box()["y"] == kept.bounding_box()["y"]
    check_look(page, tmp_path / "dropped")
    link(page, "Next").click()
    page.get_by_text("Page 2 of 2").wait_for()
    assert page.locator(".pair").count() == 6


def test_two_builds_are_compared(page, site, tmp_path):
    open_view(page, "Compare")
    page.get_by_text("documents changed").wait_for()

    assert page.locator(".document header strong").all_inner_texts() == [
        "web-21 added",
        "new removed",
        "web-20 before",
        "web-20 now",
    ]
    assert page.locator("mark").inner_text() == f" {HOSTILE}"
    check_look(page, tmp_path / "compare")
    page.get_by_role("combobox").select_option(site.story.experiment)
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("row", name="recipe.seq_len 100 200").wait_for()


def test_a_click_on_a_spike_of_the_loss_shows_that_steps_documents(page, site, tmp_path):
    curve = page.locator("a[data-steps]").first
    curve.click(position={"x": curve.bounding_box()["width"] * (SPIKE - 1) / 399, "y": 50})
    page.get_by_role("heading", name=f"Step {SPIKE} loss 7.250").wait_for()
    check_look(page, tmp_path / "step")
    shown = page.locator(".origins li > a").all_inner_texts()
    link(page, "Next").click()
    page.get_by_text("Page 2 of 2").wait_for()

    model = site.story.project.output / "models" / re.search(r"/trainings/([^?]+)", page.url)[1]
    traced = {each.id for each in trace_step(str(model), SPIKE).documents}
    assert {*shown, *page.locator(".origins li > a").all_inner_texts()} == traced

"""`make ui`, used through Chromium as a person would."""

import json
import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager

import psutil
import pytest

from tests.airflow.airflow_home import PATIENCE_SECONDS, free_port, is_alive, kill_trees, wait_until
from tests.airflow.checkout import copy_checkout, plain_environment
from tests.airflow.services import Api
from tests.ui.chromium import check_look, chromium, log_in, new_page

pytestmark = pytest.mark.system


@contextmanager
def make_ui(checkout):
    """Gives what it prints. At the end, Ctrl-C must stop every process."""
    log = checkout / "make.log"
    with log.open("w") as output:
        make = psutil.Popen(
            ["make", "--assume-old=setup", "ui", f"UI_PORT={free_port()}"],
            cwd=checkout,
            env=plain_environment(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    processes = []
    try:
        wait_until(lambda: make.poll() is not None or "Ctrl-C" in log.read_text(), log.read_text)
        assert make.poll() is None, log.read_text()
        yield dict(re.findall(r"(?m)^  (\w+) +(\S+)$", log.read_text()))
        processes = make.children(recursive=True)
        listening = [each for process in filter(is_alive, processes) for each in process.net_connections()]
        assert {each.laddr.ip for each in listening if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        os.killpg(make.pid, signal.SIGINT)
        make.wait(PATIENCE_SECONDS)
        assert (list(filter(is_alive, processes)), "Airflow has stopped." in log.read_text()) == ([], True)
    finally:
        kill_trees([make, *processes])


def keeps_to_the_range(form):
    """The spinner turns a value that the DAG would refuse into one that it takes."""
    for name, refused, described in [
        ("dropout", "1", "at least 0 and below 1."),
        ("learning_rate", "0", "above 0 and"),
    ]:
        field = form.locator(f"input[name='element_training.{name}']")
        own = field.input_value()
        form.get_by_text(described).first.wait_for()
        field.fill(refused)
        field.blur()
        wait_until(lambda field=field, refused=refused: field.input_value() != refused)
        assert 0 < float(field.input_value()) < 1
        field.fill(own)


def sees_a_failure(page, api, folder):
    """The page names the error and leads to the log, where the remedy has a line of its own and is in the form."""
    remedy = "Leave it out; for more rows in a step, raise training.accumulation_steps."
    api.trigger("pretrain_demo", **{"training.batch_size": 3})
    page.goto("/plugin/pretraining")
    frame = page.frame_locator("iframe")
    frame.locator(".verdict.failed").filter(has_text="Last run failed").get_by_text(remedy).wait_for()
    check_look(page, folder / "failure", frame)
    frame.get_by_role("link", name="The task's log").click()
    page.wait_for_url("**/tasks/build_sdist")
    page.get_by_text(re.compile(f"ERROR - {remedy}")).first.wait_for()
    page.screenshot(path=folder / "log.png")
    assert "training.accumulation_steps" in api.ask("GET", "/api/v2/dags/pretrain_demo/details")["params"]


def test_a_person_logs_in_triggers_the_demo_with_a_changed_setting_and_reads_the_report(tmp_path):
    """One test, since Airflow takes a minute to start. The screenshots are left in pytest's temporary folder."""
    checkout = copy_checkout(tmp_path)
    with make_ui(checkout) as login, chromium() as browser:
        page, errors = new_page(browser, login["address"])
        api = Api(login["address"]).log_in(login["user"], login["password"])
        wait_until(lambda: api.get("/api/v2/dags/pretrain_demo/details").status == 200)
        page.goto("/auth/login")
        log_in(page, login["user"], login["password"])
        page.get_by_role("link", name="Pretraining").wait_for()

        page.goto("/dags/pretrain_demo")
        page.get_by_role("button", name="Trigger").first.click()
        form = page.get_by_role("dialog")
        form.locator("input[name=element_num_predict]").fill("17")
        page.screenshot(path=tmp_path / "form.png")
        form.get_by_role("button", name="Training").click()
        keeps_to_the_range(form)
        form.locator("input[name='element_training.steps']").fill("12")
        form.get_by_role("button", name="Trigger", exact=True).click()
        page.wait_for_url("**/runs/**")
        run_page = page.url

        # Airflow's own pages ask for much while a run goes on, which would take a core from it.
        page.get_by_role("link", name="Pretraining").click()
        frame = page.frame_locator("iframe")
        frame.get_by_text(re.compile("^running ")).wait_for()
        frame.locator(".progress").first.wait_for(timeout=PATIENCE_SECONDS * 1000)
        run = wait_until(lambda: api.finished_run("pretrain_demo"))
        assert (run["state"], run["conf"]["num_predict"]) == ("success", 17)
        frame.get_by_text("at step 12").wait_for()
        frame.locator("figure").filter(has_text="steps: 12, recipe.num_predict: 17").get_by_text("finished").wait_for()
        frame.get_by_text(re.compile("^running ")).wait_for(state="detached")
        page.screenshot(path=tmp_path / "page.png")
        frame.locator("a[data-steps]").click()
        frame.get_by_text("This step trained on 8 records").wait_for()
        assert "demo-corpus" in frame.get_by_role("list", name="Its documents").first.inner_text()
        frame.get_by_role("link", name="pretrain_demo").click()
        frame.get_by_role("link", name="Report").click()
        frame.get_by_text("Every record passed every check").wait_for()
        assert frame.get_by_text("128 tokens · 17 masked").count() > 1
        assert frame.locator("section", has_text="Commonest unknown words").locator("bdi").count() > 1
        check_look(page, tmp_path / "report", frame)

        page.goto(f"{run_page}/tasks/validate_records/details")
        page.get_by_text("Success", exact=True).first.wait_for()
        manifest = api.get(page.get_by_role("link", name="Manifest").get_attribute("href"))
        assert json.loads(manifest.text)["spec"]["recipe"]["num_predict"] == 17
        page.get_by_role("link", name="Report").click()
        page.get_by_text("Every record passed every check").wait_for()
        report = page.url

        sees_a_failure(page, api, tmp_path)

        page.goto(report)
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.screenshot(path=tmp_path / "report-dark-narrow.png")

        assert errors == []
    assert not (checkout / "out/demo/LATEST").exists()


def test_make_ui_names_a_port_that_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = ["make", "--assume-old=setup", "ui", f"UI_PORT={taken.getsockname()[1]}"]
        result = subprocess.run(command, cwd=copy_checkout(tmp_path), capture_output=True, text=True)
    assert (result.returncode, "Choose another" in result.stderr) == (2, True)

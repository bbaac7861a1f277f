import logging
import os
import pty
import re
import threading
import time

import pytest

from pretrain_ops import progress
from pretrain_ops.runners import local
from pretrain_ops.runners.jobs import Work
from pretrain_ops.store import status
from pretrain_ops.store.output import Output
from tests.runners.test_local import Job, wait_for


@pytest.fixture(autouse=True)
def impatient(monkeypatch, caplog):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.01)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_BARS", 0)
    monkeypatch.setattr(status, "SECONDS_BETWEEN_WRITES", 0.01)
    caplog.set_level(logging.INFO)


def actions(output, *airflow):
    return [each.action for each in status.read_statuses(output, *airflow).values()]


def test_a_job_under_way_shows_in_the_log_and_in_the_status_and_is_named_when_it_stalls(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(local, "SECONDS_UNTIL_STALLED", 0.1)
    output, log = Output(str(tmp_path)), tmp_path / "log"

    def stall():
        progress.report(read=250, written=3_000_000)
        wait_for(lambda: "No progress" in log.read_text())
        wait_for(lambda: status.read_statuses(output))
        return status.read_statuses(output)["build"]

    handler = logging.FileHandler(log)
    monkeypatch.setattr(local.logger, "handlers", [handler])
    with status.showing_status(output):
        (seen,) = local.LocalRunner().run(Work("Writing", "shards", [Job("shard 7", stall, size=1000)]))
    handler.close()

    assert re.search(r"Writing: 0 of 1 shards \(25%\), [\d.]+ MB/s, \d:\d\d:\d\d left, 3\.0 MB written", caplog.text)
    assert re.search(r"No progress for \d+ seconds on shard 7", caplog.text)
    assert (seen.action, seen.share, seen.bytes) == ("Writing", 0.25, 3_000_000)
    assert status.read_statuses(output) == {}


def test_a_build_and_a_training_show_side_by_side(tmp_path):
    output = Output(str(tmp_path))
    with status.showing_status(output, "training"):
        progress.Progress("Training", 9, "steps").advance()
        with status.showing_status(output):
            progress.Progress("Writing", 2, "shards").advance()
            wait_for(lambda: actions(output) == ["Writing", "Training"])
        assert actions(output) == ["Training"]


def test_the_status_names_the_innermost_work_and_none_that_has_ended(tmp_path):
    output = Output(str(tmp_path))
    with status.showing_status(output):
        verifying = progress.Progress("Verifying", 2, "files")
        verifying.advance()
        wait_for(lambda: actions(output) == ["Verifying"])
        verifying.advance()
        wait_for(lambda: actions(output) == [])
        with progress.still_working("Trying the recipe"):
            with progress.still_working(progress.LOADING):
                wait_for(lambda: actions(output) == [progress.LOADING])
            wait_for(lambda: actions(output) == ["Trying the recipe"])


def test_a_status_lasts_through_a_long_step_but_not_beyond_its_task(tmp_path, monkeypatch):
    output, task = Output(str(tmp_path)), status.TaskName("dag", "run", "launch_training")
    monkeypatch.setattr(status, "SECONDS_UNTIL_STALE", 0.2)
    with status.showing_status(output, "training", task):
        progress.Progress("Training", 9, "steps").advance()
        time.sleep(0.3)
        wait_for(lambda: actions(output, "dag", [task]) == actions(output, "another") == ["Training"])
        assert actions(output, "dag", []) == []
        left_by_a_kill = (tmp_path / "store/training-status.json").read_bytes()
    (tmp_path / "store/training-status.json").write_bytes(left_by_a_kill)
    time.sleep(0.2)
    assert actions(output, "dag", [task]) == []


def test_a_terminal_gets_a_bar_that_is_wiped_at_the_end(monkeypatch, caplog):
    threads = threading.enumerate()
    screen, terminal = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    with open(terminal, "w") as stream, monkeypatch.context() as patch:
        patch.setattr("sys.stderr", stream)
        with progress.Progress("Writing", 2, "shards") as shown:
            shown.advance()
            assert threading.enumerate() == threads
        text = ""
        while not text.endswith(" \r"):
            text += os.read(screen, 1000).decode()
    os.close(screen)

    *_, bar, wiped, _ = text.split("\r")
    assert re.fullmatch(r"\[#{5} {5}\] Writing: 1 of 2 shards \(50%\).*", bar)
    assert wiped == " " * len(bar)
    assert not caplog.text


def test_work_that_cannot_be_counted_keeps_the_log_alive(caplog):
    with progress.still_working("Training the tokenizer"):
        while not caplog.text:
            time.sleep(0.01)
    assert "Training the tokenizer: 0:00:" in caplog.text

"""The Pretraining page's templates, with every kind of content and without Airflow."""

import pytest

from pretrain_ops.progress import Status
from pretrain_ops.report.summary import Summary
from pretrain_ops.store.history import Occasion
from pretrain_ops.store.status import TaskName
from pretrain_ops.ui import pages
from pretrain_ops.ui.history import Entry
from pretrain_ops.ui.losses import Curve
from pretrain_ops.ui.outputs import OutputState
from pretrain_ops.ui.places import Places
from pretrain_ops.ui.site import FailedTask, Site
from pretrain_ops.ui.trainings import ShownTraining
from tests.report.pages import HOSTILE, Page

TEXT = f"\"'{HOSTILE}{{{{ 1 }}}}"


def entry(number, shelf="builds", failure=None, **settings):
    sizes = dict.fromkeys(["bytes", "shards", "corpus_files", "corpus_bytes", "tokens", "dropped"], 1234)
    summary = Summary(
        build_id=f"{number:016x}",
        created="2026-01-02T03:04:05+00:00",
        records={"train": 5000},
        settings={"a": 1, "b": 2} | settings,
        failure=failure,
        **sizes,
    )
    return Entry(shelf, summary, Occasion(at=summary.created, reasons=[failure or "a reason"]))


@pytest.fixture
def site(monkeypatch):
    curve, held_out = (Curve(each, each, each[0], each[-1]) for each in ([(1, 3.0), (9, 2.0)], [(5, 2.5)]))
    states = {
        "full": OutputState(
            [Status(TEXT, 1, 4, "shards", 0.25, "1 MB/s", 61, 0)],
            [entry(0, "failed", TEXT), entry(1, a=TEXT, b=3), *map(entry, range(2, 7))],
            f"{2:016x}",
            [ShownTraining(TEXT, TEXT, True, "finished", None, None, curve, held_out, {TEXT: 2.0})],
        ),
        "experiments": OutputState(entries=[entry(9)]),
        "unreadable": OutputState(fault=f"{TEXT}\u202e", is_late=True),
        TEXT: OutputState(),
    }
    by_places = {("a", Places(output, None)): state for output, state in states.items()}
    monkeypatch.setattr(pages, "read_outputs", lambda *_: by_places)
    failure = FailedTask(TEXT, None, TEXT, will_retry=False, is_of_last_run=True, log_address=TEXT)
    return Site("a", "/a", [places for _, places in by_places], TEXT, "/", "/a", [TaskName("a", "", TEXT)], [failure])


def test_all_that_users_wrote_stays_text(site):
    for html in (pages.overview([site]), pages.details(site)):
        page = Page(html.decode())
        assert (page.tags["script"], page.tags["img"], page.text.count(TEXT)) == (1, 0, 11)
        assert "\\u202e" in page.text


def test_the_overview_shows_five_builds_and_the_details_are_paged(site, monkeypatch):
    monkeypatch.setattr(pages, "ROWS_IN_FULL", 6)
    brief, first, second = (
        Page(each.decode()) for each in (pages.overview([site]), *(pages.details(site, page) for page in (1, 2)))
    )

    assert [page.text.count("Report") for page in (brief, first, second)] == [5 + 1, 6 + 1, 1]
    assert ("Show all 7 entries" in brief.text, "Page 1 of 2" in first.text) == (True, True)
    assert "about 0:01:01 left" in first.text
    assert "There is no spec" in Page(pages.overview([]).decode()).text

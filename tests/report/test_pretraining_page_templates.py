"""The Pretraining page's templates, with every kind of content and without Airflow."""

import runpy
import sys
from types import SimpleNamespace

import pytest

from pretrain_ops.progress import Status
from pretrain_ops.report.summary import Summary
from pretrain_ops.ui import outputs
from pretrain_ops.ui.losses import Curve
from pretrain_ops.ui.outputs import OutputState
from pretrain_ops.ui.places import Places
from pretrain_ops.ui.reading import Entry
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
    return Entry(shelf, summary)


@pytest.fixture
def pages(monkeypatch):
    held_out = Curve("validation", [(5, 2.5)], (5, 2.5), (5, 2.5))
    states = {
        "full": OutputState(
            [Status(TEXT, 1, 4, "shards", 0.25, "1 MB/s", 61, 0)],
            [entry(0, "failed", TEXT), entry(1, a=TEXT, b=3), *map(entry, range(2, 7))],
            f"{2:016x}",
            [Curve(TEXT, [(1, 3.0), (9, 2.0)], (1, 3.0), (9, 2.0), held_out)],
        ),
        "experiments": OutputState(entries=[entry(9)]),
        "unreadable": OutputState(fault=f"{TEXT}\u202e", is_late=True),
        TEXT: OutputState(),
    }
    monkeypatch.setattr(outputs, "read_outputs", lambda places, _: {each: states[each.output] for each in places})
    monkeypatch.setitem(sys.modules, "pretrain_ops.ui.catalog", SimpleNamespace(Dag=SimpleNamespace))
    monkeypatch.setitem(sys.modules, "pretrain_ops.ui.addresses", SimpleNamespace(address=lambda *path: "/".join(path)))
    places = [Places(output, None) for output in states]
    dag = SimpleNamespace(dag_id="pretrain_a", description=TEXT, places=places, running_tasks=[TEXT])
    return SimpleNamespace(**runpy.run_module("pretrain_ops.ui.pages")), dag


def test_all_that_users_wrote_stays_text(pages):
    module, dag = pages
    for html in (module.overview([dag]), module.details(dag)):
        page = Page(html.decode())
        assert (page.tags["script"], page.tags["img"], page.text.count(TEXT)) == (1, 0, 7)
        assert "\\u202e" in page.text


def test_the_overview_shows_five_builds_and_the_details_show_all(pages):
    module, dag = pages
    brief, full = Page(module.overview([dag]).decode()), Page(module.details(dag).decode())

    assert (brief.text.count("Report"), full.text.count("Report")) == (5 + 1, 7 + 1)
    assert ("All 7 builds" in brief.text, "All 7 builds" in full.text) == (True, False)
    assert "about 0:01:01 left" in full.text
    assert "There is no spec" in Page(module.overview([]).decode()).text

import pytest

from tests.dataflow.test_builds import remote_contents
from tests.project import contents
from tests.recipes.examples import set_up


@pytest.mark.long
@pytest.mark.parametrize(("kind", "record_format"), [("tokens", "megatron"), ("documents", "parquet")])
def test_dataflow_writes_the_other_formats(project, gcs, dataflow, kind, record_format):
    dataflow.processes = 1
    set_up(project, kind).configure(record_format=record_format)
    local = project.build()
    project.configure(output=gcs.url("out"), runner=dataflow.runner())

    built = project.build()

    assert remote_contents(built) == list(contents(local).values())
    assert any("-join-" in job.name for job in dataflow.jobs) == (record_format == "megatron")

"""Wait for a Dataflow or Vertex AI job in the triggerer. Unlike the provider's triggers, a kill cancels the job."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from pretrain_ops.errors import PretrainOpsError, RunError
from pretrain_ops.runners.remote.api_errors import VERTEX
from pretrain_ops.runners.remote.watch import RemoteJob, Watch


def watch_through(job: RemoteJob, conn_id: str | None, impersonation_chain: list[str], log: Any) -> Watch:
    def say(level: int, line: str) -> None:
        log.log(level, "%s", line)

    if job.service == VERTEX:
        from pretrain_ops.airflow.vertex import VertexConnection

        return Watch(job, VertexConnection(conn_id, impersonation_chain, job.region), say)
    from pretrain_ops.airflow.connection import GoogleConnection

    connection = GoogleConnection(conn_id, impersonation_chain, job.region)
    return Watch(job, connection, say, connection.write_object)


class RemoteJobTrigger(BaseTrigger):
    def __init__(
        self,
        awaited: dict[str, Any],
        conn_id: str | None,
        impersonation_chain: list[str],
        poll_seconds: float,
        deadline: float | None,
    ) -> None:
        """`deadline` is the task's timeout, as a Unix time: Airflow's own stops counting while a task is deferred."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.awaited, self.conn_id, self.impersonation_chain = awaited, conn_id, impersonation_chain
        self.poll_seconds, self.deadline = poll_seconds, deadline

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("awaited", "conn_id", "impersonation_chain", "poll_seconds", "deadline")
        return f"{__name__}.{type(self).__name__}", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        try:
            watch = await self._watch()
            while not await asyncio.to_thread(watch.has_ended):
                if self.deadline and time.time() > self.deadline:
                    await asyncio.to_thread(watch.cancel)
                    raise RunError("The task timed out while it waited for its job. Finished work is kept.")
                await asyncio.sleep(self.poll_seconds)
        except PretrainOpsError as error:
            yield TriggerEvent({"error": str(error), "retryable": error.retryable})  # type: ignore[no-untyped-call]
        else:
            # The event carries these, since `airflow dags test` drops the keyword arguments of a deferral.
            event = {"error": None, "awaited": self.awaited, "deadline": self.deadline}
            yield TriggerEvent(event)  # type: ignore[no-untyped-call]

    async def on_kill(self) -> None:
        await asyncio.to_thread((await self._watch()).cancel)

    async def _watch(self) -> Watch:
        # Airflow's look-up of a connection works only in the threads that asgiref starts.
        job = RemoteJob.model_validate(self.awaited["job"])
        return await sync_to_async(watch_through)(job, self.conn_id, self.impersonation_chain, self.log)

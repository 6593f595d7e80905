"""A call that starts a job waits a while, then answers with the result or with where to poll."""

import asyncio
import time
from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel, Field

from app.schemas.common import Input
from app.schemas.jobs import Job
from app.services.jobs import queue
from app.web.context import Context

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.25


class Wait(Input):
    wait: float = Field(30, ge=0, le=300, exclude=True, description="Seconds to wait for the job to end.")


def unfinished(model: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    return {202: {"model": model, "description": "Still under way. Poll the `Location`."}}


async def wait_for(context: Context, job_id: int, query: Wait) -> Job:
    started = time.monotonic()
    while True:
        job = await asyncio.to_thread(queue.get_job, context.database, job_id)
        waited = time.monotonic() - started
        if job.status not in queue.UNFINISHED or waited >= query.wait or context.is_stopping():
            return job
        await asyncio.sleep(min(max(waited / 50, _FIRST_PAUSE), _LONGEST_PAUSE))


def conclude(request: Request, response: Response, job: Job, location: str, done: int = 201) -> None:
    queue.raise_if_failed(job)
    response.status_code = done if job.status == "ready" else 202
    response.headers["Location"] = request.scope["root_path"] + location

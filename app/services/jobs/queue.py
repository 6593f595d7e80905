"""A durable queue in our own table. A worker claims a job with a lease, and renews it while it works."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, case, exists, func, insert, or_, select, update

from app.errors import InvalidError, LoanleafError, NotFoundError
from app.runtime.shared_number import SharedNumber
from app.schemas.common import Page, PageQuery
from app.schemas.jobs import Job, JobKind, JobState
from app.services.keys import Caller
from app.services.paging import page_of
from app.store.database import Database
from app.store.tables import jobs
from app.store.types import now

STATE = (jobs.c.status, jobs.c.progress, jobs.c.error)
UNFINISHED = ("queued", "running")


class LeaseLostError(Exception):
    """Another worker has taken the job over, or it was deleted."""


@dataclass
class Attempt:
    """One worker's hold on a job. Once the hold is lost, none of its writes go through."""

    database: Database
    job_id: int
    number: int
    kind: JobKind
    crashes: int
    dataset_id: int
    upload_id: str | None
    payload: dict[str, Any]
    # In shared memory, as the process that renews the lease is not the one that does the work.
    _progress: SharedNumber = field(default_factory=SharedNumber)

    @property
    def progress(self) -> float:
        return self._progress.value

    def report(self, progress: float) -> None:
        self._progress.value = max(self.progress, min(progress, 0.99))

    @contextmanager
    def write(self, **changes: Any) -> Iterator[Connection]:
        """A transaction that also renews the lease and stores the progress."""
        held = (jobs.c.id == self.job_id, jobs.c.attempts == self.number, jobs.c.status == "running")
        changes = {"lease_until": _lease_end(self.database), "progress": self.progress, **changes}
        with self.database.write() as connection:
            if not connection.execute(update(jobs).where(*held).values(changes)).rowcount:
                raise LeaseLostError
            yield connection

    def succeed(self) -> AbstractContextManager[Connection]:
        """The transaction that stores the result."""
        return self.write(status="ready", progress=1.0)

    def update(self, **changes: Any) -> None:
        with self.write(**changes):
            pass

    def fail(self, error: LoanleafError) -> None:
        self.update(status="failed", error=error.as_data())

    def hand_back(self, crashed: bool) -> None:
        """Lets the job start again at once. Does nothing if it has ended or been taken over."""
        with suppress(LeaseLostError):
            self.update(status="queued", crashes=self.crashes + crashed)


def enqueue(
    connection: Connection,
    kind: JobKind,
    payload: dict[str, Any],
    caller: Caller,
    dataset_id: int | None = None,
    upload_id: str | None = None,
) -> int:
    job = insert(jobs).values(kind=kind, payload=payload, dataset_id=dataset_id, upload_id=upload_id)
    job = job.values(status="queued", progress=0, attempts=0, crashes=0, **caller.authorship())
    job_id: int = connection.execute(job.returning(jobs.c.id)).scalar_one()
    return job_id


def claim(database: Database, job_id: int | None = None) -> Attempt | None:
    """The oldest job that is waiting or abandoned, or the given one if it is."""
    with database.read() as connection:
        wanted = [] if job_id is None else [jobs.c.id == job_id]
        job_id = connection.scalar(select(func.min(jobs.c.id)).where(_claimable(), *wanted))
    if job_id is None:
        return None
    taken = update(jobs).values(
        status="running",
        attempts=jobs.c.attempts + 1,
        crashes=jobs.c.crashes + case((jobs.c.status == "running", 1), else_=0),
        lease_until=_lease_end(database),
    )
    with database.write() as connection:
        # Of two workers that race here, the second finds the condition no longer true.
        row = connection.execute(taken.where(jobs.c.id == job_id, _claimable()).returning(jobs)).first()
    if row is None:
        return None
    return Attempt(
        database, row.id, row.attempts, row.kind, row.crashes, row.dataset_id, row.upload_id, row.payload
    )


def restart_jobs_on(connection: Connection, dataset_ids: Collection[int]) -> None:
    """What the running attempts have read is out of date, so none of them may finish."""
    running = update(jobs).where(jobs.c.status == "running", jobs.c.dataset_id.in_(dataset_ids))
    connection.execute(running.values(status="queued"))


def raise_if_failed(state: JobState) -> None:
    if state.error:
        raise InvalidError(**state.error.model_dump(exclude_defaults=True))


def get_job(database: Database, job_id: int) -> Job:
    with database.read() as connection:
        row = connection.execute(select(jobs).where(jobs.c.id == job_id)).first()
    if row is None:
        raise NotFoundError("job_not_found", f"There is no job {job_id}.")
    return Job(**row._asdict())


def list_jobs(database: Database, query: PageQuery) -> Page[Job]:
    with database.read() as connection:
        return page_of(
            connection, select(jobs), jobs.c.id, query, lambda row: Job(**row._asdict()), newest_first=True
        )


def count_jobs(database: Database) -> dict[tuple[str, str], int]:
    counts = select(jobs.c.kind, jobs.c.status, func.count()).group_by(jobs.c.kind, jobs.c.status)
    with database.read() as connection:
        return {(kind, status): count for kind, status, count in connection.execute(counts)}


def _claimable() -> ColumnElement[bool]:
    """Appends to one dataset run one at a time, in order."""
    earlier = jobs.alias()
    behind_another = exists().where(
        earlier.c.status.in_(UNFINISHED),
        earlier.c.kind == "append",
        jobs.c.kind == "append",
        earlier.c.dataset_id == jobs.c.dataset_id,
        earlier.c.id < jobs.c.id,
    )
    abandoned = and_(jobs.c.status == "running", jobs.c.lease_until < now())
    return and_(or_(jobs.c.status == "queued", abandoned), ~behind_another)


def _lease_end(database: Database) -> datetime:
    return now() + timedelta(seconds=database.settings.job_lease_seconds)

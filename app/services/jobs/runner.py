"""Running one attempt at a job, and recording how it ended."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from app import logs
from app.core.garbage_collection import garbage_collection_paused
from app.core.learner import Progress
from app.errors import LoanleafError, UnavailableError
from app.schemas.jobs import JobKind
from app.services.datasets import addition, from_log, imports, uploads
from app.services.datasets.value_index import StaleIndexError
from app.services.jobs import queue
from app.services.jobs.queue import Attempt, LeaseLostError
from app.services.models import training
from app.store.database import Database

_WORK: dict[JobKind, Callable[[Attempt], None]] = {
    "import": imports.run_import,
    "append": imports.run_append,
    "collect": from_log.run_dataset_from_log,
    "training": training.run_training,
}
_POLL_SECONDS = 0.1


def run(attempt: Attempt) -> None:
    """Does the job and stores how it ended. Something else must renew the lease meanwhile."""
    with suppress(LeaseLostError), garbage_collection_paused():
        try:
            _work(attempt)
        except (LeaseLostError, UnavailableError):
            raise
        except LoanleafError as error:
            attempt.fail(error)
        except Exception as error:
            logs.failure("job_failed", error, job=attempt.job_id)
            attempt.fail(LoanleafError("internal_error", "The job met an unexpected error; see the log."))
    uploads.discard_spent(attempt.database)


def see_through(database: Database, job_id: int, progress: Progress = lambda done: None) -> None:
    """Does the job in this process, or waits for the worker that has it. Raises its failure."""
    while (job := queue.get_job(database, job_id)).status in queue.UNFINISHED:
        progress(job.progress)
        if attempt := queue.claim(database, job_id):
            _run_attended(attempt, progress)
        else:
            time.sleep(_POLL_SECONDS)
    queue.raise_if_failed(job)
    progress(1.0)


def _run_attended(attempt: Attempt, progress: Progress) -> None:
    try:
        with _attended(attempt, progress):
            run(attempt)
    except KeyboardInterrupt:
        with suppress(LeaseLostError):
            attempt.fail(LoanleafError("interrupted", "The command was interrupted. Run it again."))
        raise


def _work(attempt: Attempt) -> None:
    if attempt.kind != "training":
        addition.roll_back(attempt)
    if attempt.crashes >= attempt.database.settings.job_attempts:
        raise LoanleafError(
            "job_crashed",
            f"The job's process died {attempt.crashes} times. If it ran out of memory, give the worker more.",
        )
    try:
        _WORK[attempt.kind](attempt)
    except StaleIndexError:
        attempt.hand_back(crashed=True)  # does nothing if an erasure has restarted the job, as is usual


@contextmanager
def _attended(attempt: Attempt, progress: Progress) -> Iterator[None]:
    """Renews the lease from a thread. Seldom, as it may wait for the GIL with the write lock held."""
    done, interval = threading.Event(), attempt.database.settings.job_lease_seconds / 3

    def beat() -> None:
        renewed = time.monotonic()
        while not done.wait(_POLL_SECONDS):
            progress(attempt.progress)
            if time.monotonic() > renewed + interval:
                with suppress(UnavailableError, LeaseLostError):
                    attempt.update()
                renewed = time.monotonic()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()

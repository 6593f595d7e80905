"""Running one attempt at a job, and recording how it ended."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from app import logs
from app.core.collector import collector_paused
from app.core.learner import Progress
from app.errors import LoanleafError, UnavailableError
from app.schemas.jobs import JobKind
from app.services import collection, imports, jobs, training, uploads
from app.services.jobs import Attempt, LeaseLostError
from app.store.database import Database

_WORK: dict[JobKind, Callable[[Attempt], None]] = {
    "import": imports.run_import,
    "append": imports.run_append,
    "collect": collection.run_collection,
    "training": training.run_training,
}
_BEAT_SECONDS = 0.5


def run(attempt: Attempt, on_beat: Callable[[bool], None] = lambda held: None) -> None:
    """While it works, `on_beat` is told from another thread whether the job is still ours."""
    with suppress(LeaseLostError), _heartbeat(attempt, on_beat), collector_paused():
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
    while (job := jobs.get_job(database, job_id)).status in jobs.UNFINISHED:
        progress(job.progress)
        if attempt := jobs.claim(database, job_id):
            _run_attended(attempt, progress)
        else:
            time.sleep(0.1)
    jobs.raise_if_failed(job)
    progress(1.0)


def _run_attended(attempt: Attempt, progress: Progress) -> None:
    try:
        run(attempt, lambda held: progress(attempt.progress))
    except KeyboardInterrupt:
        with suppress(LeaseLostError):
            attempt.fail(LoanleafError("interrupted", "The command was interrupted. Run it again."))
        raise


def _work(attempt: Attempt) -> None:
    if attempt.kind != "training":
        imports.roll_back(attempt)
    if attempt.crashes >= attempt.database.settings.job_attempts:
        raise LoanleafError(
            "job_crashed",
            f"The job's process died {attempt.crashes} times. If it ran out of memory, give the worker more.",
        )
    _WORK[attempt.kind](attempt)


@contextmanager
def _heartbeat(attempt: Attempt, on_beat: Callable[[bool], None]) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        while not done.wait(_BEAT_SECONDS):
            try:
                with suppress(UnavailableError):
                    attempt.update()
                on_beat(True)
            except LeaseLostError:
                on_beat(False)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()

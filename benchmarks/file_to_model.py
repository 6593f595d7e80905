"""From a real file to a tuned and validated tree: over HTTP, and from the command line."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import peer_pipeline
from benchmarks.measure import Comparison, Cost, compare, markdown, timed
from benchmarks.usage import PeakMemory, cpu_seconds
from tests.harness.server import LOANLEAF, Server, environment

TARGET, ID = "default_payment_next_month", "ID"
PEER = "pandas, scikit-learn grid search"


def run() -> list[Comparison]:
    file = Path(os.environ["LOANLEAF_TEST_DATA"]).resolve() / "taiwan_default.csv"
    with tempfile.TemporaryDirectory() as folder, Server(folder, None) as server:

        def over_http() -> Cost:
            pid = server.process.pid
            started, cpu = time.perf_counter(), cpu_seconds(pid)
            with PeakMemory(pid) as memory:
                server.api.train(server.api.upload(file), target=TARGET, bad_labels=["1"])
                seconds = time.perf_counter() - started
            return Cost(seconds, cpu_seconds(pid) - cpu, memory.mb)

        served = compare(
            "File to validated id3 model, HTTP",
            PEER,
            over_http,
            timed(lambda: peer_pipeline.train(file, TARGET, ID)),
        )
    ours = _command(LOANLEAF, "train", file, "--model", "risk", "--target", TARGET, "--bad", "1")
    theirs = _command(sys.executable, peer_pipeline.__file__, file, TARGET, ID)
    return [served, compare("File to validated id3 model, command", PEER, ours, theirs)]


def _command(*command: str | Path) -> Callable[[], Cost]:
    def measure() -> Cost:
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(command, cwd=folder, env=environment(), stdout=quiet, stderr=quiet)
            with PeakMemory(process.pid) as memory:
                _, status, usage = os.wait4(process.pid, 0)
                seconds = time.perf_counter() - started
            process.returncode = status
            assert status == 0
            return Cost(seconds, usage.ru_utime + usage.ru_stime, memory.mb)

    return measure


if __name__ == "__main__":
    print(markdown(run()))

"""From a real file to a tuned and validated model: over HTTP, and from the command line."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks import peer_pipeline, servers
from benchmarks.measure import Comparison, Cost, compare, print_table, timed
from benchmarks.usage import PeakMemory, cpu_seconds
from tests.harness.server import LOANLEAF, Server, environment

TARGET, ID = "default_payment_next_month", "ID"
PEERS = {
    "id3": "scikit-learn, grid search",
    "scorecard": "optbinning, five folds",
    "forest": "LightGBM, early stopping in three folds",
}
INTERFACES = ("http", "command")


def run(
    file: Path, algorithms: Sequence[str], interfaces: Sequence[str], rounds: int
) -> Iterator[Comparison]:
    for algorithm in algorithms:
        work, arguments = f"File to validated {algorithm}", (algorithm, file, TARGET, ID)
        if "http" in interfaces:
            theirs = timed(partial(peer_pipeline.train, *arguments))
            theirs()  # imports its libraries off the clock
            with servers.loanleaf() as server:
                ours = partial(_over_http, server, file, algorithm)
                yield compare(f"{work}, HTTP", PEERS[algorithm], ours, theirs, rounds)
        if "command" in interfaces:
            options = ("--model", "risk", "--target", TARGET, "--bad", "1", "--algorithm", algorithm)
            ours = _command(LOANLEAF, "train", file, *options)
            theirs = _command(sys.executable, peer_pipeline.__file__, *arguments)
            yield compare(f"{work}, command", PEERS[algorithm], ours, theirs, rounds)


def _over_http(server: Server, file: Path, algorithm: str) -> Cost:
    pid = server.process.pid
    started, cpu = time.perf_counter(), cpu_seconds(pid)
    with PeakMemory(pid) as memory:
        server.api.train(server.api.upload(file), target=TARGET, bad_labels=["1"], algorithm=algorithm)
        seconds = time.perf_counter() - started
    return Cost(seconds, cpu_seconds(pid) - cpu, memory.mb)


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithms", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--rounds", type=int, default=3)
    chosen = vars(parser.parse_args())
    print_table(run(Path(os.environ["LOANLEAF_TEST_DATA"]).resolve() / "taiwan_default.csv", **chosen))

"""Scoring over HTTP, as shipped, against FastAPI with ONNX Runtime. Needs the program `wrk`."""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from app.demo import loan_book
from benchmarks import interacting_book, peer_models, servers
from benchmarks.load import Load, contender
from benchmarks.measure import Comparison, compare, print_table
from tests.harness.server import Server


class Row(NamedTuple):
    work: str
    algorithm: str
    load: Load
    # `keyed` is Loanleaf itself with an Idempotency-Key, so the ratio is what a key costs.
    peer: Literal["bare", "recording", "keyed"] = "bare"
    database: str = "sqlite"

    @property
    def is_slow(self) -> bool:
        """Its rounds are twice as long, to hold enough requests."""
        return self.load.body != "single" and self.algorithm in ("knn", "forest")


# More connections would add only to a batch's wait, and to the work left over when a round ends.
BATCH = Load("json", connections=4)
DRY_BATCH = replace(BATCH, dry_run=True)
ROWS = {
    "keyed-32": Row("One applicant, keyed, 32 connections, id3", "id3", Load(keyed=True), "recording"),
    "keyed-1": Row(
        "One applicant, keyed, one connection, id3", "id3", Load(connections=1, keyed=True), "recording"
    ),
    **{
        f"one-{name}": Row(f"One applicant, {name}", name, Load())
        for name in ("id3", "scorecard", "knn", "forest")
    },
    **{
        f"json-{name}": Row(f"1,000 as JSON, dry run, {name}", name, DRY_BATCH)
        for name in ("id3", "scorecard", "forest")
    },
    "csv-id3": Row("1,000 as CSV in and out, dry run, id3", "id3", replace(DRY_BATCH, body="csv")),
    **{f"logged-{name}": Row(f"1,000 as JSON, logged, {name}", name, BATCH) for name in ("id3", "knn")},
    **{
        f"key-cost-{database}-{count}": Row(
            f"One applicant, no key, {count} at once, {database}",
            "id3",
            Load(connections=count),
            "keyed",
            database,
        )
        for database in servers.DATABASES
        for count in (32, 1)
    },
}


def run(rows: Sequence[Row], records: int, rounds: int, seconds: int) -> Iterator[Comparison]:
    loans = list(interacting_book.loans(records))
    with ExitStack() as running:

        @cache
        def server_on(database: str) -> tuple[Server, str]:
            server = running.enter_context(servers.loanleaf(database))
            server.api.upload(loans, "loans", id_column=loan_book.ID)
            return server, server.client_with_role("analyst").key

        @cache
        def model_url(database: str, algorithm: str) -> str:
            server, _ = server_on(database)
            server.api.train("loans", algorithm, **interacting_book.TRAINING, algorithm=algorithm)
            return f"{server.url}/v1/models/{algorithm}"

        for row in rows:
            (server, key), url = server_on(row.database), model_url(row.database, row.algorithm)
            length = seconds * (2 if row.is_slow else 1)
            with ExitStack() as stack:
                if row.peer == "keyed":
                    theirs = contender(replace(row.load, keyed=True), server, url, key, length)
                else:
                    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                    peer_models.save(row.algorithm, loans, folder)
                    peer, peer_url = stack.enter_context(servers.peer(row.peer, folder, key))
                    theirs = contender(row.load, peer, peer_url, key, length)
                ours = contender(row.load, server, url, key, length)
                yield compare(row.work, row.peer, ours, theirs, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("starts", nargs="*", metavar="ROW", help=f"the start of any of: {', '.join(ROWS)}")
    parser.add_argument("--records", type=int, default=30_000, help="to train on")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=1, help="of a round")
    options = parser.parse_args()
    rows = [row for name, row in ROWS.items() if name.startswith(tuple(options.starts) or "")]
    if not rows:
        parser.error("no row has such a name")
    print_table(run(rows, options.records, options.rounds, options.seconds))


if __name__ == "__main__":
    main()

"""Every route and command at several sizes, on both databases, with the largest process's peak memory.

A size is the number of training records, and also of logged predictions and of outcomes.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from app.demo import loan_book
from benchmarks import servers
from benchmarks.scale_steps import FAILED, Figure, Steps

SIZES = (1000, 100_000, 1_000_000)
# Methods of Steps, in the order in which they run.
GROUPS = ("reviews", "monitoring", "reports", "changes", "models", "copy", "beside", "expiry")


def run(sizes: Sequence[int], databases: Sequence[str], groups: Collection[str]) -> str:
    """Each figure also goes to standard error, as soon as it is measured."""
    table: dict[str, dict[str, str]] = defaultdict(dict)
    with tempfile.TemporaryDirectory() as scratch:
        for size in sizes:
            file = Path(scratch, "loans.csv")
            with file.open("w", newline="") as text:
                loan_book.write_csv(text, size)
            for database in databases:
                for work, figure in _figures(database, file, groups):
                    table[work][f"{database}, {size:,}"] = figure
                    print(f"{database}, {size:,}: {work}: {figure}", file=sys.stderr)
    columns = list(next(iter(table.values())))
    lines = [["Work", *columns], ["---"] * (len(columns) + 1)]
    lines += [[work, *(figures[column] for column in columns)] for work, figures in table.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _figures(database: str, file: Path, groups: Collection[str]) -> Iterator[Figure]:
    with servers.loanleaf(database) as server:
        steps = Steps(server, file)
        yield from steps.book()
        for group in GROUPS:
            if group in groups:
                yield from getattr(steps, group)()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="each 1,000 or more")
    parser.add_argument("--databases", nargs="+", choices=servers.DATABASES, default=servers.DATABASES)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    print(results := run(**vars(parser.parse_args())))
    sys.exit(FAILED in results)

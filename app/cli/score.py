"""`loanleaf score`."""

import shutil
import sys
from typing import Any, BinaryIO

import click

from app.cli.common import (
    as_json,
    build,
    file_options,
    for_this_command,
    open_database,
    progress_bar,
    seekable,
)
from app.runtime.scratch import scratch_file

_SOME_ROWS_FAILED = 3


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--model", required=True)
@click.option("--version", type=int, help="Default: the champion.")
@click.option("--alias", help="Instead of a version.")
@click.option("--id-column", metavar="COLUMN", help="The column that holds the application id.")
@click.option("--dry-run", is_flag=True, help="Leave these predictions out of the log.")
@click.option("--explain", is_flag=True, help="Print JSON, with the tree's path or the neighbours.")
@file_options
@as_json
def score(file: BinaryIO, model: str, as_json: bool, **flags: Any) -> None:
    """Score the applicants in FILE, log them, and print the answers as CSV.

    A row that cannot be scored has its reason in the `error` column, and the exit code is then 3.
    """
    from app.schemas.scoring import BatchOptions
    from app.services.keys import COMMAND_LINE
    from app.services.scoring import batches
    from app.services.scoring.entrance import ScoringRequest

    options, database = build(BatchOptions, flags), open_database()
    as_csv = not (as_json or options.explain)
    request = ScoringRequest(COMMAND_LINE, model, options)
    with seekable(file) as content, scratch_file() as output:
        with progress_bar("Scoring") as progress:
            summary = batches.score_file(
                database, request, content, output, as_csv, progress, for_this_command
            )
        output.seek(0)
        sys.stdout.buffer.write(summary.preamble)
        shutil.copyfileobj(output, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    counts = [
        f"{count:,} {decision or 'classified'}" for decision, count in sorted(summary.decisions.items())
    ]
    click.echo(", ".join([*counts, f"{summary.failed:,} not scored"]) + ".", err=True)
    if summary.failed:
        sys.exit(_SOME_ROWS_FAILED)

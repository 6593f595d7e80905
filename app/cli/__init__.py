"""The `loanleaf` command. Commands import the service only as they run, so `--help` answers at once."""

import sys
from typing import Any

import click

from app.cli import admin, score, serve, train
from app.cli.advice import with_flags
from app.errors import LoanleafError


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except LoanleafError as error:
            command = self.commands.get(context.invoked_subcommand or "", self)
            click.echo(f"Error ({error.code}): {with_flags(error.detail, command)}", err=True)
            sys.exit(1)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="loanleaf")
def main() -> None:
    """Score loan applicants, with every decision explained and on record.

    The database is loanleaf.db in the current folder, or LOANLEAF_DATABASE_URL.
    """


for command in (serve.serve, train.train, score.score, *admin.COMMANDS):
    main.add_command(command)

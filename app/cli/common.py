"""What the commands share."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import click

from app.cli.advice import with_flags

if TYPE_CHECKING:
    from pydantic import BaseModel

    from app.settings import Settings
    from app.store.database import Database

F = TypeVar("F", bound=Callable[..., Any])
M = TypeVar("M", bound="BaseModel")

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def file_options(command: F) -> F:
    for option in (
        click.option("--column-names", metavar="A,B,C", help="The names, for a file with no header."),
        click.option("--encoding", help="A text file's character set, such as cp1251 or gbk."),
        click.option("--missing", metavar="WORD", multiple=True, help="A word that means a blank."),
        click.option("--type", metavar="COLUMN:TYPE", multiple=True, help="number, category, date or text."),
        click.option("--day-first/--month-first", default=None, help="How to read 01/02/2024."),
        click.option("--decimal", metavar="MARK", help="The decimal mark: point or comma."),
        click.option("--sheet", help="A workbook's sheet."),
        click.option("--header-row", type=int, help="The header's line, from 1."),
        click.option("--delimiter", help="One character, or tab."),
    ):
        command = option(command)
    return command


def open_database(settings: "Settings | None" = None) -> "Database":
    """Migrated, and closed when the command ends."""
    from app.runtime import processes
    from app.settings import load_settings
    from app.store.database import Database
    from app.store.migrate import migrate

    database = Database(settings or load_settings())
    click.get_current_context().call_on_close(database.close)
    migrate(database)
    processes.tune_garbage_collection()
    return database


def for_this_command(message: str) -> str:
    """A message or a warning, with the running command's flags in place of the API's option names."""
    return with_flags(message, click.get_current_context().command)


def build(model: type[M], flags: dict[str, Any]) -> M:
    """From the flags that are its fields and were given."""
    from pydantic import ValidationError

    from app.schemas.common import invalid_request

    try:
        return model(
            **{name: flags[name] for name in model.model_fields if flags.get(name) not in (None, ())}
        )
    except ValidationError as error:
        raise click.UsageError(for_this_command(invalid_request(error).detail)) from None


@contextmanager
def seekable(file: BinaryIO) -> Iterator[BinaryIO]:
    """The reader goes over a file more than once, which a pipe does not allow."""
    if file.seekable():
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """On standard error. Where that is no terminal, only the label is printed."""
    with click.progressbar(length=1000, label=f"{label:9}", file=sys.stderr) as bar:
        yield lambda done: bar.update(round(done * 1000) - bar.pos)

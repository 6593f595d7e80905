"""`loanleaf serve`."""

import signal
import socket
import sys
import tempfile
from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from app.cli.common import open_database
from app.errors import InvalidError

if TYPE_CHECKING:
    from app.store.database import Database

_BACKLOG = 2048


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option("--workers", default=1, show_default=True, type=click.IntRange(1, 256), help="Web processes.")
@click.option("--no-worker", is_flag=True, help="Leave imports and training to `loanleaf worker`.")
@click.option("--demo", is_flag=True, help="Run on a throwaway database with sample models.")
def serve(host: str, port: int, workers: int, no_worker: bool, demo: bool) -> None:
    """Migrate the database, then serve the API and the pages."""
    from app import logs
    from app.cli import demo as sample
    from app.cli import supervisor

    supervisor.prepare()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell turns it off for a background job
    logs.capture_libraries()
    demo_folder = tempfile.TemporaryDirectory(prefix="loanleaf-") if demo else nullcontext()
    with _bound(host, port) as listener, demo_folder as folder:
        database = open_database(sample.settings_in(folder) if folder else None)
        shown_host = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        address = f"http://{shown_host}:{listener.getsockname()[1]}"
        if demo:
            sample.load(database)
        listener.listen(_BACKLOG)
        click.echo(f"Loanleaf is at {address}\n  API docs: {address}/docs\n  Pages:    {address}/ui")
        if demo:
            click.echo(sample.invitation(database, address))
        else:
            _offer_first_key(database)
        database.close()
        supervisor.supervise(database, listener, workers, with_worker=not no_worker)


def _bound(host: str, port: int) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        detail = f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        raise InvalidError("cannot_listen", detail) from error
    return listener


def _offer_first_key(database: "Database") -> None:
    from app.schemas.keys import KeyRequest
    from app.services import keys

    if keys.any_key_works(database):
        return
    if sys.stdout.isatty():
        key = keys.create_key(database, KeyRequest(name="admin", role="admin"), keys.COMMAND_LINE)
        click.echo(f"\nYour admin key, shown only this once: {key.key}")
    else:
        # This output is probably kept in a log, where a key must not be.
        click.echo(
            "\nThere is no key yet. Set LOANLEAF_ADMIN_KEY, or run: loanleaf keys create NAME --role admin"
        )

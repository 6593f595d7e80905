"""Keys, migrations, copying the database, and the job worker."""

from contextlib import closing

import click

from app.cli.common import as_json, build, open_database, progress_bar


@click.group()
def keys() -> None:
    """Make, list and revoke API keys."""


@keys.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["scorer", "underwriter", "analyst", "admin"]), required=True)
@as_json
def create(name: str, role: str, as_json: bool) -> None:
    """Make a key for the caller NAME, and print it this once."""
    from app.schemas.keys import KeyRequest
    from app.services import keys

    key = keys.create_key(open_database(), build(KeyRequest, {"name": name, "role": role}), keys.COMMAND_LINE)
    click.echo(key.model_dump_json() if as_json else key.key)


@keys.command(name="list")
@as_json
def list_(as_json: bool) -> None:
    """List the keys."""
    from app.schemas.common import MAX_INTEGER, PageQuery
    from app.services import keys

    page = keys.list_keys(open_database(), PageQuery.model_construct(limit=MAX_INTEGER - 1))
    if as_json:
        click.echo(page.model_dump_json())
        return
    click.echo(f"{'id':>4}  {'role':8} {'created':10}  {'state':8} name")
    for key in page.items:
        state = "revoked" if key.revoked_at else "active"
        click.echo(f"{key.id:>4}  {key.role:8} {key.created_at:%Y-%m-%d}  {state:8} {key.name}")


@keys.command()
@click.argument("key_id", metavar="ID", type=click.IntRange(1, 2**31 - 1))
def revoke(key_id: int) -> None:
    """Revoke the key with this id."""
    from app.services import keys

    keys.revoke_key(open_database(), key_id)
    click.echo(f"Key {key_id} is revoked.")


@click.command()
def migrate() -> None:
    """Bring the database to this release's schema. Every other command does this too."""
    open_database()
    click.echo("The database is up to date.")


@click.command()
def worker() -> None:
    """Run imports and training for servers started with --no-worker."""
    from app import logs
    from app.worker import work

    logs.capture_libraries()
    work(open_database())


@click.command(name="copy-database")
@click.argument("url")
def copy_database(url: str) -> None:
    """Copy everything into the empty database at URL, and check the copy.

    Stop every server and worker first. A copy that fails or is interrupted leaves the target empty.
    """
    from pydantic import SecretStr

    from app.store import copying
    from app.store.database import Database

    source = open_database()
    target = Database(source.settings.model_copy(update={"database_url": SecretStr(url)}))
    with closing(target), progress_bar("Copying") as progress:
        counts = copying.copy_database(source, target, progress)
    for table, count in counts.items():
        click.echo(f"{count:>12,}  {table}")
    click.echo("The copy is complete and checked. Set LOANLEAF_DATABASE_URL to it, and start the service.")


COMMANDS = (keys, migrate, worker, copy_database)

"""Keys, migrations and the job worker."""

import click

from app.cli.common import as_json, build, open_database


@click.group()
def keys() -> None:
    """Make, list and revoke API keys."""


@keys.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["scorer", "analyst", "admin"]), required=True)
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

"""Migrations, backups, and data from other releases."""

import gzip
import hashlib
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, insert, inspect, select, text, update

from app.demo import EXAMPLE_APPLICANT
from app.settings import Settings
from app.store.database import Database
from app.store.migrate import alembic_config
from app.store.tables import artifacts, metadata, versions
from tests.harness.client import refusal
from tests.harness.server import Process
from tests.harness.storage import row_counts

RELEASES = sorted((Path(__file__).parents[1] / "releases").glob("*.sqlite.gz"))
DIES_MIDWAY = """
import os, signal
from sqlalchemy import Engine, event
from app.cli import main

@event.listens_for(Engine, "before_cursor_execute")
def die(connection, cursor, statement, *_):
    if "CREATE TABLE log_index" in statement:
        os.kill(os.getpid(), signal.SIGKILL)

main(["migrate"])
"""


def finished(folder, database_url, *arguments, **options):
    process = Process(folder, database_url, *arguments, **options)
    process.process.wait(60)
    return process


def test_processes_that_start_together_migrate_once_to_the_tables_in_the_code(tmp_path, database_url):
    racers = [Process(tmp_path, database_url, "migrate") for _ in range(4)]
    assert [racer.process.wait(60) for racer in racers] == [0] * 4
    assert sum(len(racer.logged("migrated")) for racer in racers) == 1
    with racers[0].database() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_migration_that_is_killed_leaves_nothing_half_done(tmp_path, database_url):
    killed = finished(tmp_path, database_url, "-c", DIES_MIDWAY, command=sys.executable)
    with killed.database() as connection:
        assert (killed.process.returncode, inspect(connection).get_table_names()) == (-9, [])
    assert finished(tmp_path, database_url, "migrate").process.returncode == 0


def test_a_database_or_artifact_from_a_newer_release_is_refused(start, tmp_path, database_url):
    server = start(database_url)
    model = server.api.train_on_loans(100)["model"]
    with server.database() as connection:
        newer = json.loads(connection.scalar(select(artifacts.c.content))) | {"format": 99}
        content = json.dumps(newer).encode()
        connection.execute(update(artifacts).values(content=content))
        connection.execute(update(versions).values(artifact_hash=hashlib.sha256(content).hexdigest()))
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    refusal(server.api.try_score(model, EXAMPLE_APPLICANT), 409, "artifact_too_new")
    refused = finished(tmp_path, database_url, "serve", "--port", "0")
    assert (refused.process.returncode, "newer release" in refused.output) == (1, True)


def test_a_backup_taken_while_serving_restores_whole(request, start, new_database):
    source, copy = new_database(), new_database()
    server = start(source)
    model, scorer = (
        server.api.train_on_loans(100, algorithm="knn")["model"],
        server.client_with_role("scorer"),
    )
    answer, counts = scorer.score(model, EXAMPLE_APPLICANT), row_counts(server)
    if source.startswith("sqlite"):
        with closing(sqlite3.connect(source.removeprefix("sqlite:///"))) as live:
            live.execute("VACUUM INTO ?", [copy.removeprefix("sqlite:///")])
    else:
        postgres = request.getfixturevalue("postgres")
        postgres.run("pg_dump", "--format", "custom", "--file", "loanleaf.dump", source)
        postgres.run("pg_restore", "--dbname", copy, "--single-transaction", "loanleaf.dump")
    restored = start(copy)
    assert row_counts(restored) == counts
    assert restored.api.ok("POST", f"/v1/predictions/{answer['id']}/replay")["same"]
    assert restored.client(scorer.key).score(model, EXAMPLE_APPLICANT)["score"] == answer["score"]
    assert restored.api.train_on_loans(100, model=model)["version"] == 2


def restore(release, database_url, folder):
    """Gives the release's rows by table. Postgres gets them under that release's schema."""
    file = Path(
        database_url.removeprefix("sqlite:///") if database_url.startswith("sqlite") else folder / "release"
    )
    file.write_bytes(gzip.decompress(release.read_bytes()))
    with closing(Database(Settings(database_url=f"sqlite:///{file}"))) as source, source.read() as connection:
        (schema := MetaData()).reflect(connection)
        rows = {table.name: connection.execute(select(table)).all() for table in schema.sorted_tables}
    if not database_url.startswith("sqlite"):
        with closing(Database(Settings(database_url=database_url))) as target, target.write() as connection:
            command.upgrade(alembic_config(connection), rows.pop("alembic_version")[0].version_num)
            for name in filter(rows.get, rows):
                connection.execute(insert(schema.tables[name]), [row._asdict() for row in rows[name]])
    return rows


def test_the_log_of_the_first_schema_is_migrated_whole(start, tmp_path, database_url):
    before = restore(RELEASES[0], database_url, tmp_path)["predictions"]
    server = start(database_url)
    api = server.api
    paths = [f"/v1/models/{model['name']}/predictions" for model in api.everything("/v1/models")]
    after = {each["id"]: each for path in paths for each in api.everything(path)}
    assert after.keys() == {row.id for row in before}
    for row in before:
        kept = {
            "applicant": json.loads(row.applicant or "null"),
            "caller": row.caller,
            **json.loads(row.answer),
        }
        assert after[row.id] | kept == after[row.id]
        assert bool(after[row.id]["erased_at"]) == bool(row.erased_at)
    own = sorted(row.id for row in before if row.application_id == "L1-0000001")
    found = api.everything("/v1/models/credit/predictions", application_id="L1-0000001")
    assert [each["id"] for each in reversed(found)] == own != []


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_database_from_each_release_opens_and_reproduces_its_predictions(
    start, tmp_path, database_url, release
):
    restore(release, database_url, tmp_path)
    server = start(database_url)
    api, replayed = server.api, 0
    for model in api.everything("/v1/models"):
        path = f"/v1/models/{model['name']}"
        for stored in api.everything(f"{path}/predictions"):
            if not stored["erased_at"]:
                replay = api.ok("POST", f"/v1/predictions/{stored['id']}/replay")
                assert replay["same"] or replay["changed_by_release"], replay
                assert replay["original"] == {field: stored[field] for field in replay["original"]}
                for figure in ("probabilities", "score", "label"):
                    assert replay["replayed"][figure] == replay["original"][figure]
                replayed += 1
        for number in model["versions"]:
            assert api.read(f"{path}/versions/{number}/report")["class_counts"]
            assert api.read(f"{path}/monitoring", version=number)["predictions"]
        assert api.everything(f"{path}/history")
    for dataset in api.everything("/v1/datasets"):
        assert len(api.everything(f"/v1/datasets/{dataset['name']}/records", limit=1000)) == dataset["rows"]
    assert replayed >= 100

"""Zeroing stray copies in SQLite's file: none is left, and nothing else is harmed."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from app.settings import Settings
from app.store import purging
from app.store.database import Database


@pytest.mark.parametrize("auto_vacuum", ["NONE", "FULL"])
def test_no_deleted_key_is_left_in_any_byte_while_others_write(sqlite_url, monkeypatch, auto_vacuum):
    monkeypatch.setattr(purging, "_PAGES_PER_TURN", 5)
    rng = random.Random(0)
    keys = [f"zq{rng.getrandbits(64):016x}" for _ in range(6000)]
    rows = [(key, rng.randbytes(rng.choice([20, 60, 200] * 20 + [20_000]))) for key in keys]
    old, new, erased = rows[:5000], rows[5000:], set(keys[:5000:2])

    def insert(some):
        with writer.write() as connection:
            connection.exec_driver_sql("INSERT INTO people VALUES (?, ?)", some)

    def left_behind():
        stored = b"".join(file.read_bytes() for file in writer.file.parent.glob("loanleaf.db*"))
        return erased & set(re.findall(r"zq[0-9a-f]{16}", stored.decode("latin-1")))

    settings = Settings(database_url=sqlite_url)
    with closing(Database(settings)) as writer, closing(Database(settings)) as purger:
        with writer.read() as connection:
            connection.exec_driver_sql(f"PRAGMA auto_vacuum={auto_vacuum}")
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("CREATE TABLE people (key TEXT PRIMARY KEY, data BLOB) WITHOUT ROWID")
        insert(old)
        with writer.write() as connection:
            connection.exec_driver_sql("DELETE FROM people WHERE key = ?", [(key,) for key in sorted(erased)])
        with writer.read() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        assert left_behind()

        with ThreadPoolExecutor(1) as pool:
            purged = pool.submit(purging.purge, purger)
            for start in range(0, len(new), 50):
                insert(new[start : start + 50])
            purged.result()
        insert(
            [("zq" + digit, b"") for digit in "0123456789abcdef"]
        )  # through the writer's own cache of pages

        assert left_behind() == set()
        with writer.read() as connection:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
            kept = connection.exec_driver_sql("SELECT * FROM people WHERE data <> x''").all()
        assert set(map(tuple, kept)) == set(rows) - set(old[::2])

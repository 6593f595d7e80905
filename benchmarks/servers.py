"""Starts Loanleaf, or a peer, in a temporary folder."""

import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.harness.postgres import Postgres
from tests.harness.server import Process, Server, wait_until

DATABASES = ("sqlite", "postgres")


@contextmanager
def empty_database(kind: str) -> Iterator[str]:
    """Its URL."""
    if kind == "postgres":
        with Postgres() as postgres:
            yield postgres.new_database()
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/loanleaf.db"


@contextmanager
def loanleaf(database: str = "sqlite") -> Iterator[Server]:
    with (
        empty_database(database) as url,
        tempfile.TemporaryDirectory() as folder,
        Server(folder, url) as server,
    ):
        yield server


@contextmanager
def peer(kind: str, folder: Path, key: str) -> Iterator[tuple[Process, str]]:
    """The process of `peer_server`, and its URL. The folder holds its model."""

    def is_up() -> bool:
        assert process.process.poll() is None, process.output
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/docs", verify=False).is_success
        return False

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script, url = Path(__file__).with_name("peer_server.py"), f"http://127.0.0.1:{port}"
    arguments = (script, kind, folder, str(port))
    with Process(folder, None, *arguments, command=sys.executable, env={"PEER_KEY": key}) as process:
        wait_until(is_up)
        yield process, url

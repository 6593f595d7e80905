"""The real `loanleaf` command, run as a user would run it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from app.settings import Settings
from app.store.database import Database
from tests.harness.client import Api
from tests.harness.forked import Forked

ADMIN_KEY = "an-admin-key-for-the-tests"
LOANLEAF = Path(sys.executable).with_name("loanleaf")
# The demo trains its models first, perhaps on a busy machine.
_START_SECONDS = 180


def environment(database_url=None, **settings):
    """Settings go by their names in lower case; None leaves one unset."""
    own = {"database_url": database_url, "admin_key": ADMIN_KEY, **settings}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LOANLEAF_")}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # or every process would compile the package again
    return inherited | {
        f"LOANLEAF_{name.upper()}": str(value) for name, value in own.items() if value is not None
    }


def wait_until(condition, seconds=60):
    """Gives the condition's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    return True


def _group(leader):
    for pid in psutil.pids():
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getpgid(pid) == leader:
                yield psutil.Process(pid)


@contextmanager
def connection_to(database_url):
    """A connection of the test's own, to see what is stored."""
    with (
        closing(Database(Settings(database_url=database_url))) as database,
        database.engine.begin() as connection,
    ):
        yield connection


class Program:
    """Something that runs on `database_url`, writes `output`, and can `stop`."""

    def logged(self, event):
        """The structured log's entries of one kind."""
        lines = self.output.splitlines(keepends=True)
        entries = [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]
        return [entry for entry in entries if entry["event"] == event]

    def database(self):
        return connection_to(self.database_url)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Service(Program):
    """What a real server and one in this process have in common."""

    transport = None

    def client(self, key):
        self._clients.append(Api(self.url, key, self.transport))
        return self._clients[-1]

    def client_with_role(self, role, name=None):
        return self.client(self.api.ok("POST", "/v1/keys", json={"name": name or role, "role": role})["key"])

    def __exit__(self, *_):
        for client in self._clients:
            client.close()
        self.stop()


class Process(Program):
    """A command in a process group of its own, with its output in a file.

    It is `loanleaf`, forked. Given a `command` or an `env`, it starts as a new program, which is slower.
    """

    def __init__(self, folder, database_url, *arguments, command=None, env=None, **settings):
        self.folder = Path(folder)
        self.database_url = database_url
        self._command = [command or LOANLEAF, *arguments]
        self._is_forked = not (command or env)
        self._environment = environment(database_url, **settings) | (env or {})
        self._log = self.folder / f"{uuid.uuid4().hex}.log"
        self.start()

    def start(self):
        with self._log.open("wb") as log:
            if self._is_forked:
                self.process = Forked(self._command[1:], self.folder, self._environment, self._log)
                return
            self.process = subprocess.Popen(
                self._command,
                cwd=self.folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self):
        """As an operator would. Gives the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(40)
        finally:
            self.kill()

    def kill(self):
        """As a power cut would."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()  # which may not have made its group yet
        self.process.wait()
        wait_until(lambda: all(map(is_gone, _group(self.process.pid))))  # or one might still hold the port


class Server(Process, Service):
    """Ready once constructed. After a restart it has the same address, and `api` keeps working."""

    def __init__(self, folder, database_url, *arguments, **settings):
        self.url = None
        self._clients = []
        super().__init__(folder, database_url, "serve", *arguments, "--port", "0", **settings)
        self.api = self.client(ADMIN_KEY)

    def start(self):
        super().start()
        try:
            self.url, self._command[-1] = wait_until(self._address, _START_SECONDS).groups()
            assert httpx.get(f"{self.url}/healthz", timeout=60, verify=False).status_code == 200
        except BaseException:
            self.kill()
            raise

    def _address(self):
        assert self.process.poll() is None, self.output
        return re.search(r"Loanleaf is at (http://[\d.]+:(\d+))\n", self.output)

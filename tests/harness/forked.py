"""Runs `loanleaf` in a copy of a process that has imported it, which saves a second at each start."""

import os
import runpy
import signal
import subprocess
import sys
import traceback

from app.runtime import processes

_MODULES = [
    "app.cli.demo",
    "app.cli.supervisor",
    "app.store.migrate",
    "psycopg",
    "sqlalchemy.dialects.sqlite",
]


class Forked:
    """Used like a `subprocess.Popen` in a session of its own."""

    def __init__(self, arguments, folder, environment, log):
        processes._modules[:] = _MODULES
        # By its path, as the tests are not installed.
        launch = {"LAUNCH": (list(map(str, arguments)), folder, environment, log)}
        self._child = processes.start_service(runpy.run_path, __file__, launch, "__main__")
        self.pid, self.terminate, self.kill = self._child.pid, self._child.terminate, self._child.kill

    @property
    def returncode(self):
        return self._child.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._child.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("loanleaf", timeout)
        return self.returncode


def _launch(arguments, folder, environment, log):
    from app.cli import main

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with log.open("ab") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    try:
        main(arguments, "loanleaf")
    except SystemExit as end:
        os._exit(end.code or 0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    _launch(*globals()["LAUNCH"])

"""Lets a test move a server through time."""

import os
import time
from pathlib import Path


class Calendar:
    """Give `env` to a real server. The `calendar` fixture moves this process too."""

    def __init__(self, folder):
        self._file = folder / "clock"
        self._ahead = 0
        self._file.write_text("0")
        path = [str(Path(__file__).with_name("clock")), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.env = {"TEST_CLOCK": str(self._file), "PYTHONPATH": os.pathsep.join(path)}

    def ahead_ns(self):
        return self._ahead * 10**9

    def go_to(self, moment):
        self._ahead = round(moment.timestamp() - time.time())
        # In one step, as a server may be reading it.
        (draft := self._file.with_suffix(".new")).write_text(str(self._ahead))
        draft.replace(self._file)

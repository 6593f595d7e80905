"""Lets a test move a server through time."""

import time
from pathlib import Path


class Calendar:
    """Give `env` to the server."""

    def __init__(self, folder):
        self._file = folder / "clock"
        self._file.write_text("0")
        self.env = {"TEST_CLOCK": str(self._file), "PYTHONPATH": str(Path(__file__).with_name("clock"))}

    def go_to(self, moment):
        self._file.write_text(str(round(moment.timestamp() - time.time())))

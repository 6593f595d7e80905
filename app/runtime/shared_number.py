"""A number that a process and its child both see."""

import os
import struct
import weakref

from app.runtime.scratch import scratch_file

_DOUBLE = struct.Struct("d")


class SharedNumber:
    """It starts at 0, and is kept in a nameless file, which on Linux is in memory."""

    def __init__(self) -> None:
        in_memory = hasattr(os, "memfd_create")
        self._file = os.fdopen(os.memfd_create("number"), "r+b") if in_memory else scratch_file()
        weakref.finalize(self, self._file.close)
        self.value = 0.0

    @property
    def value(self) -> float:
        return float(_DOUBLE.unpack(os.pread(self._file.fileno(), _DOUBLE.size, 0))[0])

    @value.setter
    def value(self, number: float) -> None:
        os.pwrite(self._file.fileno(), _DOUBLE.pack(number), 0)

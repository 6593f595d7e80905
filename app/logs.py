"""Structured logs: one JSON object a line on standard error, never with a key or an applicant's values."""

import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

from msgspec.json import encode


def line(level: str, event: str, fields: dict[str, Any]) -> bytes:
    return encode({"time": datetime.now(UTC), "level": level, "event": event, **fields}) + b"\n"


def write(lines: bytes) -> None:
    try:
        sys.stderr.buffer.write(lines)
        sys.stderr.flush()
    except OSError:
        pass  # a full disk or a closed pipe under the log must not stop the service


def info(event: str, **fields: Any) -> None:
    write(line("info", event, fields))


def failure(event: str, error: BaseException, **fields: Any) -> None:
    """Gives the error's type and place. Its message is left out, as it may quote a value."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    write(line("error", event, {**fields, "error": type(error).__name__, "traceback": places}))


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            failure("library_error", record.exc_info[1], logger=record.name)
        else:
            write(line(record.levelname.lower(), record.getMessage(), {"logger": record.name}))


def capture_libraries() -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)

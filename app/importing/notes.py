"""What the reader tells the user about a file that it accepts."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from app.core.values import storable

MAX_SKIPPED = 1_000
_MAX_OPTION_LENGTH = 500


@dataclass(frozen=True)
class Skipped:
    line: int
    reason: str


@dataclass(frozen=True)
class FileWarning:
    code: str
    detail: str


@dataclass
class Notes:
    """The skipped rows and the warnings of one file, as they are gathered."""

    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[FileWarning] = field(default_factory=list)

    def skip(self, line: int, reason: str) -> None:
        if len(self.skipped) < MAX_SKIPPED:
            self.skipped.append(Skipped(line, reason))
        elif len(self.skipped) == MAX_SKIPPED:
            self.skipped.append(Skipped(line, f"{reason}; any later ones are not listed"))

    def warn(self, code: str, detail: str) -> None:
        self.warnings.append(FileWarning(code, detail))


def quoted(value: object) -> str:
    """A name or a cell, short enough for a message."""
    text = storable(str(value)).strip()
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def setting(option: str, value: object) -> str:
    """Advice to set an option. The value is whole, in JSON's quotes, so that it can be pasted."""
    text = storable(str(value)).strip()
    return f"{option}={json.dumps(text[:_MAX_OPTION_LENGTH], ensure_ascii=False)}"


def listed(values: Iterable[object], most: int = 10) -> str:
    shown = [quoted(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (" and more" if len(shown) > most else "")

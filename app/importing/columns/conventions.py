"""Settles a column's decimal mark or date order, from its own cells, its neighbours and the options."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from app.core.values import ColumnFormat
from app.importing.columns.clues import FormatClues
from app.importing.options import ReadOptions

# For each type that has one, the field of ColumnFormat and of ReadOptions that holds its convention.
CONVENTION = {"number": "decimal", "date": "day_first"}


def convention(holder: ColumnFormat | ReadOptions, column_type: str) -> Any:
    return getattr(holder, CONVENTION[column_type])


def with_convention(
    format: ColumnFormat, reading: Any, clues: FormatClues, options: ReadOptions
) -> ColumnFormat:
    missing = tuple(dict.fromkeys([*format.missing, *options.missing, *sorted(clues.exported_missing)]))
    settled = {CONVENTION[format.type]: reading} if format.type in CONVENTION else {}
    return replace(format, missing=missing, **settled)


def new_formats(
    formats: Mapping[str, ColumnFormat],
    clues: Mapping[str, FormatClues],
    options: ReadOptions,
    decimal: str | None,
) -> dict[str, ColumnFormat]:
    """The formats of a first file. `decimal` is the mark that its kind of file implies."""
    shown = _shown_by_type(formats, clues)
    settled = {}
    for name, format in formats.items():
        own, reading = clues[name], None
        if format.type in CONVENTION:
            in_file = shown[format.type]
            reading = _first(
                convention(options, format.type),
                own.only_reading,
                in_file.only_reading,
                own.customary,
                decimal if format.type == "number" and not in_file.shown else None,
            )
        settled[name] = with_convention(format, reading, own, options)
    return settled


def later_formats(
    known: Mapping[str, ColumnFormat],
    clues: Mapping[str, FormatClues],
    options: ReadOptions,
    decimal: str | None,
) -> dict[str, ColumnFormat]:
    """The formats of an append or a batch: the known ones, unless the file shows another."""
    shown = _shown_by_type(known, clues)
    departures = {
        format.type
        for name, format in known.items()
        if name in clues
        and format.type in CONVENTION
        and clues[name].shown - {convention(format, format.type)}
    }
    settled = {}
    for name, format in known.items():
        own, reading = clues.get(name) or FormatClues(), None
        if format.type in CONVENTION:
            reading = _first(
                convention(options, format.type),
                own.only_reading,
                shown[format.type].only_reading if format.type in departures else None,
                convention(format, format.type),
                own.customary,
                decimal if format.type == "number" else None,
            )
        unchanged = not (options.missing or own.exported_missing) and (
            format.type not in CONVENTION or reading == convention(format, format.type)
        )
        settled[name] = format if unchanged else with_convention(format, reading, own, options)
    return settled


def _shown_by_type(
    formats: Mapping[str, ColumnFormat], clues: Mapping[str, FormatClues]
) -> dict[str, FormatClues]:
    shown = {column_type: FormatClues() for column_type in CONVENTION}
    for name, own in clues.items():
        if formats[name].type in shown:
            shown[formats[name].type].add(own)
    return shown


def _first(*readings: Any) -> Any:
    return next((reading for reading in readings if reading is not None), None)

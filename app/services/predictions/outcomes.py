"""How loans ended, reported in bulk. Reporting an application again corrects it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

from sqlalchemy import Connection, select, update

from app import importing
from app.core.serving.binding import ApplicantError
from app.core.values import BadValueError, as_text, category_key, name_key
from app.errors import ConflictError, InvalidError
from app.importing import BrokenRow
from app.schemas.datasets import FileOptions
from app.schemas.predictions import OutcomeReceipt
from app.services.audit_log import index
from app.services.datasets import catalogue, uploads
from app.services.keys import Caller
from app.services.models import registry
from app.services.models.registry import VersionRow
from app.services.scoring.applicants import read_application_id
from app.store.bulk import insert_rows, look_up
from app.store.database import Database
from app.store.tables import log_blocks, log_index, models, outcomes
from app.store.types import now, to_micros

_ROWS_PER_TRANSACTION = 1000
_MAX_UNMATCHED, _MAX_PENDING_VALUES, _LONGEST_OUTCOME = 1000, 20, 500
_COLUMNS = ("model_id", "application_id", "outcome", "outcome_key", "created_at", "created_by")
_CORRECTING = "ON CONFLICT (model_id, application_id) DO UPDATE SET " + ", ".join(
    f"{column} = excluded.{column}" for column in _COLUMNS[2:]
)


def label_keys(labels: Iterable[str]) -> set[str]:
    return set(map(category_key, labels))


def final_keys(version: VersionRow) -> set[str]:
    """The outcomes that are not pending."""
    trained = version.trained
    return label_keys([*trained.good_labels, *trained.bad_labels] or trained.classes)


def report(
    database: Database, name: str, file: BinaryIO, options: FileOptions, caller: Caller
) -> OutcomeReceipt:
    with database.read() as connection:
        model_id = registry.find_model(connection, name)
        if not (trained := registry.ready_versions(connection, model_id)):
            raise ConflictError(
                "version_not_ready", f"`{name}` has no ready version, so it has scored nobody."
            )
        id_column = catalogue.by_id(connection, trained[-1].dataset_id).id_column
    names = (["application_id", id_column or "application_id"], ["outcome", trained[-1].trained.target])
    final = set().union(*map(final_keys, trained))
    receipt = OutcomeReceipt(
        recorded=0, corrected=0, pending=0, pending_values=[], unmatched_count=0, unmatched=[]
    )
    with importing.read_rows(file, options.for_reader(), uploads.limits(database), known={}) as rows:
        for _ in _pairs(rows, *names):
            pass  # a bad row refuses the file before anything is stored
        index.catch_up(database, model_id)
        for reported in _pairs(rows, *names):
            with database.write() as connection:
                registry.find_model(connection, name, lock=True)  # so that no erasure falls between
                _store(connection, model_id, reported, final, caller, receipt)
    return receipt


def _pairs(
    rows: importing.Rows, id_names: Sequence[str], outcome_names: Sequence[str]
) -> Iterator[dict[str, str]]:
    number, header, fields = 0, None, ["", ""]
    for chunk in rows.chunks(_ROWS_PER_TRANSACTION):
        reported = {}
        for number, row in enumerate(chunk, number + 1):  # noqa: B020
            if isinstance(row, BrokenRow):
                raise _bad_row(number, row.detail)
            if header != row.keys():
                header, spelt = row.keys(), {name_key(field): field for field in row}
                fields = [_field(spelt, names, number) for names in (id_names, outcome_names)]
            try:
                application_id, outcome = read_application_id(row[fields[0]]), as_text(row[fields[1]])
            except (ApplicantError, BadValueError):
                raise _bad_row(number, "Its id and its outcome must each be short text.") from None
            if application_id is None or len(outcome) > _LONGEST_OUTCOME:
                raise _bad_row(
                    number, f"It needs an id, and an outcome of at most {_LONGEST_OUTCOME} characters."
                )
            reported[application_id] = outcome
        yield reported


def _field(spelt: dict[str, str], names: Sequence[str], number: int) -> str:
    for name in names:
        if name_key(name) in spelt:
            return spelt[name_key(name)]
    raise _bad_row(number, f"It has no `{names[0]}`.")


def _bad_row(number: int, detail: str) -> InvalidError:
    return InvalidError("invalid_outcomes", f"Row {number} cannot be used, so nothing was stored. {detail}")


def _store(
    connection: Connection,
    model_id: int,
    reported: dict[str, str],
    final: set[str],
    caller: Caller,
    receipt: OutcomeReceipt,
) -> None:
    logged = select(log_index.c.application_id).where(index.of_model(connection, model_id))
    if (confined_to := None if caller.may("analyst") else caller.name) is not None:
        scored_by = select(log_blocks.c.caller).where(log_blocks.c.id == log_index.c.block_id)
        logged = logged.where(scored_by.scalar_subquery() == confined_to)
    matched = set(look_up(connection, logged, log_index.c.application_id, reported).scalars())
    earlier = select(*outcomes.c["application_id", "outcome_key", "created_by"]).filter_by(model_id=model_id)
    before = {}
    for application_id, key, reporter in look_up(connection, earlier, outcomes.c.application_id, matched):
        # Anyone can score any id, so having scored it gives a scorer no right to another caller's report.
        if confined_to in (None, reporter):
            before[application_id] = key
        else:
            matched.remove(application_id)
    keys = {outcome: category_key(outcome) for outcome in set(reported.values())}
    moment = to_micros(now())
    rows = [
        (model_id, id_, reported[id_], keys[reported[id_]], moment, caller.name) for id_ in sorted(matched)
    ]
    insert_rows(connection, outcomes, _COLUMNS, rows, _CORRECTING)
    if rows:
        reports = models.c.outcome_reports + 1
        connection.execute(update(models).filter_by(id=model_id).values(outcome_reports=reports))

    pending = [outcome for _, _, outcome, key, _, _ in rows if key not in final]
    unmatched = [id_ for id_ in reported if id_ not in matched]
    receipt.recorded += len(rows)
    receipt.corrected += sum(key != keys[reported[id_]] for id_, key in before.items())
    receipt.pending += len(pending)
    receipt.pending_values = sorted({*receipt.pending_values, *pending})[:_MAX_PENDING_VALUES]
    receipt.unmatched_count += len(unmatched)
    receipt.unmatched += unmatched[: _MAX_UNMATCHED - len(receipt.unmatched)]

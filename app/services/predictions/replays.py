"""A replay scores a logged applicant again, with the version and policy of the time."""

from msgspec.structs import asdict, replace

from app.core.decision.decider import LOW_SCORE
from app.errors import GoneError
from app.schemas.answers import Answer, FailedRow
from app.schemas.predictions import Replay
from app.services.audit_log import ids
from app.services.keys import Caller
from app.services.models import registry
from app.services.predictions import access
from app.services.scoring import entrance
from app.services.scoring.model_cache import ModelCache
from app.store.database import Database

# How an answer is put, and not what was decided. A later release may put it better.
_NOT_COMPARED = {"decided_by", "reasons", "warnings"}


def replay(database: Database, cache: ModelCache, prediction_id: str, caller: Caller) -> Replay:
    with database.read() as connection:
        entry = access.find(connection, prediction_id, caller)
        erasures = registry.version_by_id(connection, entry.block.version_id).erasures
    if entry.erased_at:
        raise GoneError("erased", "This applicant has been erased, so the prediction cannot be replayed.")
    (result,) = entrance.rescore(
        cache.as_it_was(entry.block.version_id, entry.block.alias_change_id), [entry]
    )
    if isinstance(result, FailedRow):
        raise GoneError("unreadable", f"The stored applicant can no longer be read: {result.error.detail}")
    original = entry.read_answer()
    replayed = Answer(**{field: getattr(result, field) for field in Answer.__struct_fields__})
    replayed = replace(replayed, id=original.id, application_id=original.application_id)

    same, made_at = _decided(original) == _decided(replayed), ids.made_at(entry.id).isoformat()
    by_erasure = not same and any(erasure["erased_at"] > made_at for erasure in erasures)
    # An answer that does not say what decided it was given by release 0.2.0 or an earlier one.
    by_release = not (same or by_erasure or original.decided_by) and original.decision != replayed.decision
    detail = "The answer is the same." if same else "The answer differs."
    if by_erasure:
        detail += " Since it was given, a training record has been erased from this version."
    if by_release:
        detail += " It was given by an earlier release of Loanleaf, which decided such a case otherwise."
    return Replay(
        same=same,
        changed_by_erasure=by_erasure,
        changed_by_release=by_release,
        detail=detail,
        original=original,
        replayed=replayed,
    )


def _decided(answer: Answer) -> object:
    causes = [
        (reason.feature or reason.code, reason.value, reason.impact)
        for reason in answer.reasons or ()
        if reason != LOW_SCORE
    ]
    return {field: value for field, value in asdict(answer).items() if field not in _NOT_COMPARED}, causes

"""Reviews: a person closes a referral or overrides a decision. They are only ever added to."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, delete, insert, select

from app.errors import ConflictError, GoneError
from app.schemas.reviews import Review, ReviewReason, ReviewRequest
from app.services.audit_log import ids, reading
from app.services.audit_log.blocks import Entry
from app.services.keys import Caller
from app.services.models import alias_changes, registry
from app.services.predictions import access
from app.store.database import Database
from app.store.tables import referrals, reviews


def add(database: Database, prediction_id: str, request: ReviewRequest, caller: Caller) -> Review:
    """The same review sent again is given back, and not stored twice."""
    with database.read() as connection:
        entry = access.find(connection, prediction_id, caller)
        name = registry.version_by_id(connection, entry.block.version_id).model
        newer = _newer_answer(connection, entry)
    reasons = [ReviewReason(text=each) if isinstance(each, str) else each for each in request.reasons]
    asked = (caller.name, request.decision, request.note, reasons, request.supersedes)
    with database.write() as connection:
        # The lock keeps out other reviewers, and an erasure.
        model_id = registry.find_model(connection, name, lock=True)
        entry = access.find(connection, prediction_id, caller)
        earlier = of_predictions(connection, [prediction_id]).get(prediction_id, [])
        for each in earlier:
            if (each.created_by, each.decision, each.note, each.reasons, each.supersedes) == asked:
                return each
        _check(entry, newer, earlier, request)
        review = insert(reviews).values(
            model_id=model_id,
            prediction_id=prediction_id,
            version_id=entry.block.version_id,
            alias_change_id=entry.block.alias_change_id,
            application_id=entry.application_id,
            scored_by=entry.block.caller,
            original_decision=entry.decision,
            supersedes=request.supersedes,
            decision=request.decision,
            note=request.note,
            reasons=[each.model_dump() for each in reasons],
            **caller.authorship(),
        )
        connection.execute(delete(referrals).filter_by(prediction_id=prediction_id))
        return Review(**connection.execute(review.returning(reviews)).one()._asdict())


def of_predictions(connection: Connection, prediction_ids: Collection[str]) -> Mapping[str, list[Review]]:
    """Oldest first, for those that have any."""
    found = defaultdict(list)
    own = select(reviews).where(reviews.c.prediction_id.in_(prediction_ids))
    for row in connection.execute(own.order_by(reviews.c.id)):
        found[row.prediction_id].append(Review(**row._asdict()))
    return found


def _newer_answer(connection: Connection, entry: Entry) -> Entry | None:
    """The application's latest answer, if it is another. A trial replaces no decision."""
    change = alias_changes.by_id(connection, entry.block.alias_change_id)
    if not (change and entry.application_id):
        return None
    alike = reading.Wanted(
        ids.span(change.model_id),
        application_id=entry.application_id,
        alias=change.alias if change.shadow else None,
        with_shadows=change.shadow,
    )
    found = reading.matching(connection, alike, newest_first=True, damaged=set())
    latest = next((each for each in found if each.block.alias), entry)
    return latest if latest.id > entry.id else None


def _check(entry: Entry, newer: Entry | None, earlier: list[Review], request: ReviewRequest) -> None:
    if entry.erased_at:
        raise GoneError("erased", "This applicant has been erased, so the decision cannot be reviewed.")
    if entry.decision is None:
        raise ConflictError("not_a_credit_model", "This prediction has no decision to review.")
    if newer:
        raise ConflictError(
            "superseded", f"The application was scored again since. Review its latest answer, {newer.id}."
        )
    if not earlier and request.supersedes:
        raise ConflictError("not_reviewed", "This prediction has no review yet. Leave `supersedes` out.")
    if earlier and (latest := earlier[-1]).id != request.supersedes:
        raise ConflictError(
            "already_reviewed",
            f"{latest.created_by} has already decided to {latest.decision} this, at "
            f"{latest.created_at:%Y-%m-%d %H:%M} UTC. To overrule that, send `supersedes`: {latest.id}.",
        )

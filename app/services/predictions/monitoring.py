"""A version's logged predictions against its baseline: lately, overall and by month."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from sqlalchemy import Column, ColumnElement, Connection, Text, and_, case, cast, func, select

from app.core.decision.policy import Decision, Policy
from app.core.evaluation import share
from app.core.monitoring import counting, drift, periods
from app.core.monitoring.counting import BAD_MARK, GOOD_MARK, NO_MARK, PENDING_MARK, SEEN_MARK, Counts
from app.schemas.monitoring import Ending, Monitoring, MonitoringQuery, Month, Reviewed, Reviews
from app.services.audit_log import ids, index, reading
from app.services.audit_log.reading import Wanted
from app.services.models import policies
from app.services.models.alias_changes import AliasChange
from app.services.models.registry import VersionRow
from app.services.predictions import baselines, referrals
from app.services.predictions.outcomes import label_keys
from app.services.predictions.training_loans import TrainingLoans, endings
from app.services.scoring.model_cache import choose
from app.store.bulk import stream
from app.store.database import Database
from app.store.tables import alias_changes, log_index, outcomes, reviews

_ROWS_PER_READ, _ROWS_PER_CHUNK = 50_000, 20_000
_ENDED = GOOD_MARK + BAD_MARK
# In place of the id of an alias's change, for a prediction that was scored by version number.
_BY_VERSION = "0"


def monitor(database: Database, name: str, query: MonitoringQuery) -> Monitoring:
    version, _ = choose(database, name, query)
    index.catch_up(database, version.model_id)
    baseline, is_from_log = baselines.load(database, version)
    span, learnt = ids.span(version.model_id, query.since, query.until), TrainingLoans(database)
    wanted = Wanted(span, version.id, alias=query.alias, with_shadows=False)
    with database.read() as connection:
        marked = _marked_traces(connection, version, wanted, learnt)
        by_month = counting.count_by_month(baseline.profile, _policies(connection, version), marked)
    overall = counting.added(baseline.profile, by_month.values())
    with database.read() as connection:
        reviewed = _reviews(connection, version, wanted, learnt, overall)
    latest = periods.latest(by_month, baseline)
    return Monitoring(
        model=name,
        version=version.number,
        alias=query.alias,
        alarms=latest.alarms if latest else [],
        latest=latest,
        **vars(drift.figures(overall, baseline)),
        baseline="logged_applicants" if is_from_log else "training",
        reviews=reviewed,
        months=[
            Month(**vars(drift.figures(each, baseline)), month=month) for month, each in by_month.items()
        ],
    )


def _policies(connection: Connection, version: VersionRow) -> dict[str, Policy | None]:
    """Each policy that the version has served under, by the id of the change that set it."""
    served = select(alias_changes).filter_by(model_id=version.model_id, version=version.number)
    found = {str(change.id): change.policy for change in map(AliasChange.of, connection.execute(served))}
    return found | {_BY_VERSION: policies.suggested_policy(version)}


def _marked_traces(
    connection: Connection, version: VersionRow, wanted: Wanted, learnt: TrainingLoans
) -> Iterator[Iterable[str]]:
    """Each application's latest prediction, in the form that `counting.count_by_month` takes."""
    log = log_index.c
    own = (
        log.version_id == version.id,
        wanted.span.holds(log.block_id),
        reading.scored_by(log.alias_change_id, version.model_id, wanted.alias),
    )
    keyed = func.coalesce(cast(log.alias_change_id, Text), _BY_VERSION) + log.trace
    anonymous = (log.version_id == version.id, log.application_id == index.ANONYMOUS)
    for after, last in _slices(connection, log.block_id, *anonymous):
        part = select(keyed + NO_MARK).where(*own, *anonymous, log.block_id > after, log.block_id <= last)
        yield from map(chain.from_iterable, stream(connection, part, _ROWS_PER_CHUNK))

    mark = case(
        (outcomes.c.outcome_key.is_(None), NO_MARK),
        (outcomes.c.outcome_key.in_(label_keys(version.trained.good_labels)), GOOD_MARK),
        (outcomes.c.outcome_key.in_(label_keys(version.trained.bad_labels)), BAD_MARK),
        else_=PENDING_MARK,
    )
    loan = outcomes.c.application_id
    for after, last in _slices(connection, log.application_id, log.version_id == version.id):
        # The bounds on the outcomes keep Postgres from reading them all for each slice.
        same_loan = and_(
            outcomes.c.model_id == version.model_id, loan == log.application_id, loan > after, loan <= last
        )
        named = select(log.application_id, keyed + mark).select_from(log_index.outerjoin(outcomes, same_loan))
        named = named.where(*own, log.application_id > after, log.application_id <= last)
        named = named.order_by(log.application_id, log.block_id, log.row)
        for latest in _last_of_each(stream(connection, named, _ROWS_PER_CHUNK)):
            if any(text[-1] in _ENDED for text in latest.values()):
                for seen in learnt[version.id].intersection(latest):
                    if latest[seen][-1] in _ENDED:
                        latest[seen] = latest[seen][:-1] + SEEN_MARK
            yield latest.values()


def _slices(
    connection: Connection, key: Column[str], *conditions: ColumnElement[bool]
) -> Iterator[tuple[str, str]]:
    """Ranges of the index, each after one key and up to another. On SQLite, a long read holds up erasures."""
    after = ""
    while True:
        keys = select(key).where(*conditions, key > after).order_by(key).limit(_ROWS_PER_READ).subquery()
        if (last := connection.scalar(select(func.max(keys.c[0])))) is None:
            return
        yield after, last
        after = last


def _last_of_each(chunks: Iterable[list[tuple[str, str]]]) -> Iterator[dict[str, str]]:
    """A later prediction overwrites an earlier one. A chunk's last application may go on in the next."""
    latest: dict[str, str] = {}
    for rows in chunks:
        latest.update(rows)
        unfinished = latest.popitem()
        yield latest
        latest = dict([unfinished])
    yield latest


def _reviews(
    connection: Connection, version: VersionRow, wanted: Wanted, learnt: TrainingLoans, counts: Counts
) -> Reviews:
    own = reviews.c
    same_loan = and_(outcomes.c.model_id == own.model_id, outcomes.c.application_id == own.application_id)
    found = (
        select(
            own.application_id, own.prediction_id, own.original_decision, own.decision, outcomes.c.outcome_key
        )
        .select_from(reviews.outerjoin(outcomes, same_loan))
        .where(own.version_id == version.id, wanted.span.holds(own.prediction_id))
        .where(reading.scored_by(own.alias_change_id, version.model_id, wanted.alias))
        .order_by(own.prediction_id, own.id)
    )
    ending_of, latest = endings(version), {}
    for application_id, prediction_id, before, after, key in connection.execute(found):
        is_seen = key in ending_of and application_id in learnt[version.id]
        ending: Ending = "seen_in_training" if is_seen else ending_of.get(key, "unknown")
        latest[application_id or prediction_id] = (before, after, ending)
    loans: dict[tuple[Decision, Decision], Counter[Ending]] = defaultdict(Counter)
    for before, after, ending in latest.values():
        loans[before, after][ending] += 1

    def changed(before: Decision, after: Decision) -> Reviewed:
        # A reviewed application may have been scored again since, and have another decision now.
        whole = max(
            counts.decided(before), loans[before, "approve"].total() + loans[before, "decline"].total()
        )
        return Reviewed.of(loans[before, after], share=share(loans[before, after].total(), whole))

    return Reviews(
        waiting=referrals.count_open(connection, wanted),
        reviewed=len(latest),
        referrals_approved=changed("refer", "approve"),
        referrals_declined=changed("refer", "decline"),
        overridden_to_approve=changed("decline", "approve"),
        overridden_to_decline=changed("approve", "decline"),
    )

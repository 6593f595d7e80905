"""A version's logged predictions against its training data, overall and by month."""

from collections.abc import Iterable, Iterator
from itertools import chain

from sqlalchemy import Connection, and_, case, select

from app.core.serving import counting, drift
from app.schemas.monitoring import Monitoring, MonitoringQuery, Month
from app.services.audit_log import ids, index
from app.services.models import artifacts, policies
from app.services.models.registry import VersionRow
from app.services.predictions.outcomes import label_keys
from app.services.scoring.model_cache import choose
from app.store.bulk import stream
from app.store.database import Database
from app.store.tables import alias_changes, log_index, outcomes

_ROWS_PER_CHUNK = 20_000


def monitor(database: Database, name: str, query: MonitoringQuery) -> Monitoring:
    version, change = choose(database, name, query)
    profile = artifacts.load_profile(database, version.id)
    policy, validation = (
        change.policy if change else policies.suggested_policy(version),
        version.result["validation"],
    )
    index.catch_up(database, version.model_id)
    with database.read() as connection:
        served = connection.scalars(
            select(alias_changes.c.policy).filter_by(model_id=version.model_id, version=version.number)
        )
        earlier = [version.result["suggested_policy"], *served]
        cutoffs = [policy.approve_below, *(each["approve_below"] for each in earlier)] if policy else []
        baseline = drift.Baseline(profile, cutoffs, validation and validation["auc"])
        by_month = counting.count_by_month(profile, _marked_traces(connection, version, query))
    overall = counting.Counts(profile)
    for counts in by_month.values():
        overall.merge(counts)
    months = [
        Month(**vars(drift.figures(counts, baseline)), month=month) for month, counts in by_month.items()
    ]
    return Monitoring(
        **vars(drift.figures(overall, baseline)), model=name, version=version.number, months=months
    )


def _marked_traces(
    connection: Connection, version: VersionRow, query: MonitoringQuery
) -> Iterator[Iterable[str]]:
    log = log_index.c
    own = (
        log.version_id == version.id,
        ids.span(version.model_id, query.since, query.until).holds(log.block_id),
    )
    anonymous = select(log.trace + counting.NO_MARK).where(*own, log.application_id == index.ANONYMOUS)
    yield from map(chain.from_iterable, stream(connection, anonymous, _ROWS_PER_CHUNK))

    mark = case(
        (outcomes.c.outcome_key.is_(None), counting.NO_MARK),
        (outcomes.c.outcome_key.in_(label_keys(version.trained.good_labels)), counting.GOOD_MARK),
        (outcomes.c.outcome_key.in_(label_keys(version.trained.bad_labels)), counting.BAD_MARK),
        else_=counting.PENDING_MARK,
    )
    same_loan = and_(outcomes.c.model_id == version.model_id, outcomes.c.application_id == log.application_id)
    named = select(log.application_id, log.trace + mark).select_from(log_index.outerjoin(outcomes, same_loan))
    named = named.where(*own, log.application_id > index.ANONYMOUS)
    named = named.order_by(log.application_id, log.block_id, log.row)
    # A later prediction overwrites an earlier one. A chunk's last application may go on in the next.
    latest: dict[str, str] = {}
    for rows in stream(connection, named, _ROWS_PER_CHUNK):
        latest.update(rows)
        unfinished = latest.popitem()
        yield latest.values()
        latest = dict([unfinished])
    yield latest.values()

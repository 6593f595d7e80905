"""Re-deciding logged applications with another version or policy. The log is only read."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import get_args

import orjson

from app.core import evaluation
from app.core.decision.policy import Decision
from app.core.learner import BAD
from app.core.serving import traces
from app.core.serving.binding import ApplicantError, Binder
from app.core.serving.model import Decider
from app.errors import InvalidError
from app.schemas.monitoring import Backtest, BacktestRequest, Group, Side, Swap
from app.schemas.scoring import VersionChoice
from app.schemas.training import Cutoffs
from app.services.audit_log import ids, reading
from app.services.models import aliases, artifacts, registry
from app.services.predictions import queries
from app.services.predictions.outcomes import label_keys
from app.services.scoring.model_cache import choose
from app.store.database import Database

_MAX_LISTED = 1000
# Scores are tallied in this many steps, so that memory does not grow with the log.
_SCORE_STEPS = 100_000

# True for a bad loan, False for a good one, None while it is not known.
IsBad = bool | None


class _Side:
    def __init__(self) -> None:
        self._decisions: dict[Decision, Counter[IsBad]] = {each: Counter() for each in get_args(Decision)}
        self._scores: Counter[tuple[int, bool]] = Counter()

    def add(self, decision: Decision, probability: float, is_bad: IsBad) -> None:
        self._decisions[decision][is_bad] += 1
        if is_bad is not None:
            self._scores[round(probability * _SCORE_STEPS), is_bad] += 1

    def summary(self) -> Side:
        groups = {decision: _group(loans) for decision, loans in self._decisions.items()}
        tallies = [(score, count * (not bad), count * bad) for (score, bad), count in self._scores.items()]
        rate = evaluation.share(groups["approve"].count, sum(group.count for group in groups.values()))
        return Side(approval_rate=rate, auc=evaluation.auc(tallies), decisions=groups)


class _Swaps:
    def __init__(self) -> None:
        self._loans: Counter[IsBad] = Counter()
        self._ids: list[str] = []

    def add(self, application_id: str | None, is_bad: IsBad) -> None:
        self._loans[is_bad] += 1
        if application_id and len(self._ids) < _MAX_LISTED:
            self._ids.append(application_id)

    def summary(self) -> Swap:
        return Swap(**_group(self._loans).model_dump(), application_ids=self._ids)


def backtest(database: Database, name: str, request: BacktestRequest) -> Backtest:
    version, _ = choose(database, name, VersionChoice(version=request.version))
    with database.read() as connection:
        live = {
            change.alias: change.chosen_policy
            for change in registry.live_aliases(connection, version.model_id)
        }
    chosen = (
        aliases.checked_choice(request.policy, version) if request.policy else live.get(registry.CHAMPION)
    )
    if (policy := aliases.policy_for(version, chosen)) is None:
        raise InvalidError("not_a_credit_model", "Only a version trained with bad_labels makes decisions.")
    model = artifacts.load(database, version.id)
    decider = Decider(model, policy)
    binder_for: Callable[[str | None], Binder] = lru_cache(maxsize=16)(
        lambda formats: Binder(model.profile.features, model.profile.columns, queries.read_formats(formats))
    )
    ended = dict.fromkeys(label_keys(version, "good_labels"), False) | dict.fromkeys(
        label_keys(version, "bad_labels"), True
    )

    logged, challenger, swap_in, swap_out = _Side(), _Side(), _Swaps(), _Swaps()
    scored, unscorable, at_fault = 0, 0, Counter[str]()
    span = ids.span(version.model_id, request.since, request.until)
    for entry, outcome in reading.latest_applications(database, span):
        if entry.decision is None:
            continue
        try:
            bound = binder_for(entry.block.formats).bind(orjson.loads(entry.applicant))
        except ApplicantError as error:
            unscorable += 1
            at_fault.update(field for field, _ in error.faults)
            continue
        estimate = model.learner.estimate(bound.row)
        decision, is_bad = decider.decide(*bound, estimate)[0], ended.get(outcome.key or "")
        scored += 1
        logged.add(entry.decision, traces.read_probability(entry.trace[traces.PROBABILITY]), is_bad)
        challenger.add(decision, estimate.probabilities[BAD], is_bad)
        if (decision == "approve") != (entry.decision == "approve"):
            (swap_in if decision == "approve" else swap_out).add(entry.application_id, is_bad)
    return Backtest(
        model=name,
        version=version.number,
        policy=Cutoffs(approve_below=policy.approve_below, decline_above=policy.decline_above),
        applications=scored,
        unscorable=unscorable,
        unscorable_fields=at_fault,
        logged=logged.summary(),
        challenger=challenger.summary(),
        swap_in=swap_in.summary(),
        swap_out=swap_out.summary(),
    )


def _group(loans: Counter[IsBad]) -> Group:
    ended = loans[True] + loans[False]
    return Group(
        count=loans.total(), outcomes=ended, bad=loans[True], bad_rate=evaluation.share(loans[True], ended)
    )

"""Re-deciding logged applications with another version or policy. The log is only read."""

from collections import Counter
from typing import get_args

from app.core import evaluation
from app.core.chunks import in_chunks
from app.core.decision.policy import Decision
from app.core.serving import traces
from app.errors import InvalidError
from app.schemas.answers import FailedRow
from app.schemas.common import field_at
from app.schemas.monitoring import Backtest, BacktestRequest, Group, Side, Swap
from app.schemas.scoring import VersionChoice
from app.schemas.training import Cutoffs
from app.services.audit_log import ids, reading
from app.services.models import alias_changes, artifacts
from app.services.models.policies import PolicyMaker
from app.services.predictions.outcomes import label_keys
from app.services.scoring import entrance
from app.services.scoring.model_cache import choose
from app.services.scoring.scorer import Scorer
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
        champion = alias_changes.latest(connection, version.model_id, alias_changes.CHAMPION)
    maker = PolicyMaker(database, version)
    chosen = maker.checked(request.policy) if request.policy else champion.chosen_policy if champion else None
    if (policy := maker.policy(chosen)) is None:
        raise InvalidError("not_a_credit_model", "Only a version trained with bad_labels makes decisions.")
    scorer = Scorer(version, None, artifacts.load(database, version.id), policy)
    ended = dict.fromkeys(label_keys(version.trained.good_labels), False)
    ended |= dict.fromkeys(label_keys(version.trained.bad_labels), True)

    logged, challenger, swap_in, swap_out = _Side(), _Side(), _Swaps(), _Swaps()
    scored, unscorable, at_fault = 0, 0, Counter[str]()
    span = ids.span(version.model_id, request.since, request.until)
    decided = (each for each in reading.latest_applications(database, span) if each[0].decision)
    for group in in_chunks(decided, 250):
        results = entrance.rescore(scorer, [entry for entry, _ in group])
        for (entry, outcome), result in zip(group, results, strict=True):
            if isinstance(result, FailedRow):
                unscorable += 1
                at_fault.update(field_at(fault.pointer) for fault in result.error.errors)
                continue
            assert entry.decision
            assert result.decision
            assert result.probability_bad is not None
            decision, is_bad = result.decision, ended.get(outcome.key or "")
            scored += 1
            logged.add(entry.decision, traces.read_probability(entry.trace[traces.PROBABILITY]), is_bad)
            challenger.add(decision, result.probability_bad, is_bad)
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

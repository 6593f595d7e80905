"""Re-deciding logged applications with another version or policy. The log is only read."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import get_args

from app.core import evaluation
from app.core.chunks import in_chunks
from app.core.decision.policy import Decision, Policy
from app.core.monitoring.differences import compare_aucs
from app.core.serving import traces
from app.errors import InvalidError
from app.schemas.answers import FailedRow, Prediction
from app.schemas.common import field_at
from app.schemas.monitoring import Backtest, BacktestRequest, Caught, Ending, Group, Side, Swap
from app.schemas.scoring import VersionChoice
from app.schemas.training import Cutoffs
from app.services.audit_log import damage, ids, reading
from app.services.audit_log.blocks import Entry
from app.services.models import alias_changes, aliases, artifacts, registry
from app.services.models.policies import PolicyMaker
from app.services.models.registry import VersionRow
from app.services.predictions.training_loans import TrainingLoans, endings
from app.services.scoring import entrance
from app.services.scoring.model_cache import choose
from app.services.scoring.scorer import Scorer
from app.store.database import Database

_MAX_LISTED, _MAX_DAMAGE_NOTES = 1000, 3
# Scores are compared in this many steps, which bounds the memory that ranking them takes.
_SCORE_STEPS = 100_000

_ANY: tuple[Decision, ...] = get_args(Decision)
_APPROVE: tuple[Decision, ...] = ("approve",)
_OTHER: tuple[Decision, ...] = ("refer", "decline")

Loans = Counter[Ending]


class _Tally:
    """The applications, counted by what was decided then and now."""

    def __init__(self, policy: Policy) -> None:
        self._rules = policy.rules
        self._loans: Counter[tuple[Decision, Decision, Ending]] = Counter()
        # By whether they are approved now.
        self._swapped_ids: dict[bool, list[str]] = {True: [], False: []}
        # By a rule's code and text.
        self._caught: dict[tuple[str, str], Loans] = defaultdict(Counter)
        self._caught_approvals: Counter[tuple[str, str]] = Counter()
        # An item for each loan with an outcome.
        self.logged_scores, self.new_scores, self.is_bad = array("l"), array("l"), bytearray()

    def add(self, entry: Entry, answer: Prediction, ending: Ending) -> None:
        assert entry.decision
        assert answer.decision
        assert answer.probability_bad is not None
        self._loans[entry.decision, answer.decision, ending] += 1
        approved_then, approved_now = entry.decision == "approve", answer.decision == "approve"
        if approved_then != approved_now and entry.application_id:
            listed = self._swapped_ids[approved_now]
            if len(listed) < _MAX_LISTED:
                listed.append(entry.application_id)
        if self._rules:
            for reason in answer.reasons or ():
                if reason.feature is None:
                    self._caught[reason.code, reason.text][ending] += 1
                    self._caught_approvals[reason.code, reason.text] += approved_then
        if ending in ("good", "bad"):
            logged = traces.read_probability(entry.trace[traces.PROBABILITY])
            self.logged_scores.append(round(logged * _SCORE_STEPS))
            self.new_scores.append(round(answer.probability_bad * _SCORE_STEPS))
            self.is_bad.append(ending == "bad")

    def loans(self, then: Collection[Decision] = _ANY, now: Collection[Decision] = _ANY) -> Loans:
        """Those that had one of these decisions, and would have one of those."""
        found: Loans = Counter()
        for (logged, new, ending), count in self._loans.items():
            if logged in then and new in now:
                found[ending] += count
        return found

    def swap(self, approved_now: bool) -> Swap:
        loans = self.loans(_OTHER, _APPROVE) if approved_now else self.loans(_APPROVE, _OTHER)
        return Swap.of(loans, application_ids=self._swapped_ids[approved_now])

    def rules(self) -> list[Caught]:
        return [
            Caught.of(
                self._caught[rule.code, rule.text],
                code=rule.code,
                then=rule.then,
                text=rule.text,
                approved_then=self._caught_approvals[rule.code, rule.text],
            )
            for rule in self._rules
        ]

    def side(self, is_logged: bool) -> Side:
        groups = {
            each: Group.of(self.loans([each]) if is_logged else self.loans(now=[each])) for each in _ANY
        }
        scores = self.logged_scores if is_logged else self.new_scores
        return Side(
            approval_rate=evaluation.share(groups["approve"].count, self._loans.total()),
            auc=evaluation.auc(evaluation.tally(scores, self.is_bad)),
            decisions=groups,
        )


def backtest(database: Database, name: str, request: BacktestRequest) -> Backtest:
    version, policy = _challenger(database, name, request)
    scorer = Scorer(version, None, artifacts.load(database, version.id), policy)
    ending_of, learnt = endings(version), TrainingLoans(database)
    tally, unscorable, at_fault, damaged = _Tally(policy), 0, Counter[str](), set[str]()
    span = ids.span(version.model_id, request.since, request.until)
    logged = reading.latest_applications(database, span, request.alias, damaged)
    for group in in_chunks((each for each in logged if each[0].decision), ids.ROWS_PER_BLOCK):
        results = entrance.rescore(scorer, [entry for entry, _ in group])
        for (entry, outcome), result in zip(group, results, strict=True):
            if isinstance(result, FailedRow):
                unscorable += 1
                at_fault.update(field_at(fault.pointer) for fault in result.error.errors)
            elif (loan := entry.application_id) in learnt[version.id] or loan in learnt[
                entry.block.version_id
            ]:
                tally.add(entry, result, "seen_in_training")
            else:
                tally.add(entry, result, ending_of.get(outcome.key, "unknown"))
    everyone = tally.loans()
    found = Backtest(
        model=name,
        version=version.number,
        policy=Cutoffs(approve_below=policy.approve_below, decline_above=policy.decline_above),
        swap_out=tally.swap(approved_now=False),
        swap_in=tally.swap(approved_now=True),
        kept=Group.of(tally.loans(_APPROVE, _APPROVE)),
        notes=[],
        applications=everyone.total(),
        seen_in_training=everyone["seen_in_training"],
        unscorable=unscorable,
        unscorable_fields=at_fault,
        damaged_blocks=sorted(damaged),
        rules=tally.rules(),
        logged=tally.side(is_logged=True),
        challenger=tally.side(is_logged=False),
        comparison=compare_aucs(tally.logged_scores, tally.new_scores, tally.is_bad),
    )
    found.notes += _notes(found)
    return found


def _challenger(database: Database, name: str, request: BacktestRequest) -> tuple[VersionRow, Policy]:
    """What is not asked for comes from the alias, or from the champion if that alias has been removed."""
    with database.read() as connection:
        model_id = registry.find_model(connection, name)
        live = request.alias and (
            alias_changes.latest(connection, model_id, request.alias)
            or aliases.find_live(connection, name, request.alias)  # which refuses a name that was never set
        )
        if not (live and live.version):
            live = alias_changes.latest(connection, model_id, alias_changes.CHAMPION)
    version, _ = choose(
        database, name, VersionChoice(version=request.version or (live.version if live else None))
    )
    maker = PolicyMaker(database, version)
    chosen = maker.checked(request.policy) if request.policy else live.chosen_policy if live else None
    if (policy := maker.policy(chosen)) is None:
        raise InvalidError("not_a_credit_model", "Only a version trained with bad_labels makes decisions.")
    return version, policy


def _notes(found: Backtest) -> Iterator[str]:
    if found.comparison.loans:
        yield (
            "The loans with outcomes were picked by the logged decisions, which flatters any challenger: it "
            "can drop their mistakes, while its own are among the applicants who got no loan. "
            "Judge it by the swap sets before the AUC."
        )
    if unknown := found.swap_in.count - found.swap_in.outcomes - found.swap_in.seen_in_training:
        yield (
            f"Of the {found.swap_in.count:,} applications that it would newly approve, {unknown:,} have no "
            "outcome, so nothing here shows their risk."
        )
    if found.seen_in_training:
        yield (
            f"The challenger or the version that decided was trained on {found.seen_in_training:,} of these "
            "loans, so they are left out of every figure that uses outcomes."
        )
    if not found.comparison.loans and found.applications:
        yield "No loan that is new to both sides has ended, so nothing here shows which ranks better."
    yield from map(damage.describe, found.damaged_blocks[:_MAX_DAMAGE_NOTES])

"""The one place where an estimate becomes a decision and its reasons."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from app.core.decision.policy import Decision, Grade, Policy, PolicyRule, ReasonWording
from app.core.decision.wording import default_wording
from app.core.expressions import evaluator
from app.core.impacts import MAX_REASONS
from app.core.learner import BAD, Estimate
from app.core.serving.checking import InputWarning
from app.core.serving.features import Feature
from app.core.serving.model import Model
from app.core.table import Row, Value

DecidedBy = Literal["score", "rule", "warning"]


@dataclass(slots=True)
class Reason:
    """Something that counted against an applicant.

    `impact` is how far the feature's value raised the probability of bad. A rule has only a code and a text.
    """

    feature: str | None
    value: Value
    impact: float | None
    code: str
    text: str


# For a cut-off so strict that it declines an applicant whom no feature sets apart from the approved.
LOW_SCORE = Reason(None, None, None, "score", "The credit score is below the minimum for this loan.")


@dataclass(slots=True)
class Verdict:
    """A decision, with what the applicant and an underwriter are told of it."""

    decision: Decision
    decided_by: DecidedBy
    reasons: Sequence[Reason]
    warnings: Sequence[InputWarning]
    grade: Grade | None


class Decider:
    """A policy, applied to one model's estimates. `positions` says where each field is in a row."""

    def __init__(self, model: Model, policy: Policy, positions: Mapping[str, int]) -> None:
        self._learner = model.learner
        self._policy = policy
        self._positions = positions
        self._features = model.profile.features
        self._wordings = [_wordings(each, policy.reasons.get(each.name)) for each in self._features]
        self._grade_limits = [grade.below for grade in policy.grades]
        self._grades = [*policy.grades, None]
        # Those that decline come first, in the reasons too.
        self._rules = [
            (evaluator(rule.when, positions), rule, Reason(None, None, None, rule.code, rule.text))
            for rule in sorted(policy.rules, key=lambda rule: rule.then != "decline")
        ]
        detail = "The policy refers applicants without this."
        self._required = [
            (positions[name], InputWarning(name, "required_missing", detail))
            for name in policy.refer_if_missing
            if name in positions
        ]

    def decide(self, row: Row, warnings: Sequence[InputWarning], estimate: Estimate) -> Verdict:
        """The first of these that applies decides.

        1. A rule declines.
        2. A field that the policy cannot do without is blank: refer.
        3. The score declines.
        4. A rule refers, or else the score does.
        5. A warning casts doubt on an approval: refer.
        """
        probability = estimate.probabilities[BAD]
        decision = self._policy.decide(probability)
        decided_by: DecidedBy = "score"
        reasons = () if decision == "approve" else self._reasons(row, estimate, decision)
        if self._required and (lacking := [warning for at, warning in self._required if row[at] is None]):
            decision, decided_by, warnings = "refer", "warning", [*warnings, *lacking]
        if self._rules:
            fired, then, warnings = self._apply_rules(row, warnings)
            if then == "decline" or (then and decision != "decline"):
                decision, decided_by = then, "rule"
            if fired:
                # If the score counted against them too, its main reason is never crowded out.
                reasons = [*fired, *reasons[: max(MAX_REASONS - len(fired), 1)]]
        if warnings and decision == "approve" and self._is_in_doubt(row, warnings):
            decision, decided_by = "refer", "warning"
        grade = self._grades[bisect_right(self._grade_limits, probability)] if self._grade_limits else None
        return Verdict(decision, decided_by, reasons, warnings, grade)

    def _reasons(self, row: Row, estimate: Estimate, decision: Decision) -> Sequence[Reason]:
        reasons = []
        for at, impact in estimate.impacts:
            name, usual, others = self._wordings[at]
            code, text = others.get(value := row[at], usual)
            reasons.append(Reason(name, value, impact, code, text))
        return reasons if reasons or decision != "decline" else [LOW_SCORE]

    def _apply_rules(
        self, row: Row, warnings: Sequence[InputWarning]
    ) -> tuple[list[Reason], Decision | None, Sequence[InputWarning]]:
        """The rules that fired, the strictest of their decisions, and the warnings with any new ones."""
        fired: list[Reason] = []
        strictest = None
        for holds, rule, reason in self._rules:
            if result := holds(row):
                fired.append(reason)
                strictest = strictest or rule.then
            elif result is None:
                warnings = [*warnings, self._not_judged(rule, row)]
        return fired, strictest, warnings

    def _not_judged(self, rule: PolicyRule, row: Row) -> InputWarning:
        blank = next((name for name in rule.when.fields if row[self._positions[name]] is None), None)
        cause = "this is blank" if blank else "its condition has no value, as after a division by zero"
        detail = f"Rule {rule.code} cannot be judged: {cause}."
        return InputWarning(blank or next(iter(rule.when.fields), ""), "rule_not_judged", detail, "always")

    def _is_in_doubt(self, row: Row, warnings: Sequence[InputWarning]) -> bool:
        if any(warning.refers == "always" for warning in warnings):
            return True
        doubted = {self._positions[warning.feature] for warning in warnings if warning.refers == "if_used"}
        return bool(doubted) and not doubted.isdisjoint(
            self._learner.features_used(row[: len(self._features)])
        )


def _wordings(
    feature: Feature, chosen: ReasonWording | None
) -> tuple[str, tuple[str, str], dict[Value, tuple[str, str]]]:
    """A feature's name, its code and text for an ordinary value, and those for a blank and each special code.

    What a lender says of a value would be false of a blank, so neither its text nor its code is used there.
    """
    default = default_wording(feature)
    usual = (default.code, default.text)
    blank, special = (default.code, default.text_if_blank), (default.code, default.text_if_special)
    if chosen:
        usual = (chosen.code, chosen.text)
        if chosen.text_if_blank:
            blank = (chosen.code_if_blank or chosen.code, chosen.text_if_blank)
        if chosen.text_if_special:
            special = (chosen.code_if_special or chosen.code, chosen.text_if_special)
    return feature.name, usual, {None: blank, **dict.fromkeys(feature.special_codes, special)}

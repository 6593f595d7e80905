"""Which statuses call for a person's attention, and what to tell them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from app.core.evaluation import PsiStatus
from app.core.monitoring.drift import Figures
from app.core.monitoring.performance import Performance
from app.core.monitoring.significance import Level

Measure = Literal["score", "approval", "feature", "missing", "unseen", "auc", "bad_rate"]

_SHIFTS, _MOVES = ("moderate_shift", "major_shift"), ("higher", "lower")


@dataclass(frozen=True)
class Alarm:
    """Something that has moved by more than chance, and by enough to matter."""

    measure: Measure
    feature: str | None
    status: Level | PsiStatus
    detail: str


def about_applicants(figures: Figures) -> Iterator[Alarm]:
    if figures.approval_status in _MOVES:
        rate, expected = figures.approval_rate, figures.expected_approval_rate
        detail = f"{rate:.1%} of applicants were approved, against an expected {expected:.1%}."
        yield Alarm("approval", None, figures.approval_status, detail)
    if figures.score_status in _SHIFTS:
        detail = f"The scores have shifted, with a PSI of {figures.score_psi:.2f}."
        yield Alarm("score", None, figures.score_status, detail)
    for each in sorted(figures.features, key=lambda each: -(each.psi or 0)):
        name = each.feature
        if each.psi_status in _SHIFTS:
            yield Alarm(
                "feature", name, each.psi_status, f"{name} has shifted, with a PSI of {each.psi:.2f}."
            )
        if each.missing_status in _MOVES:
            often = "more" if each.missing_status == "higher" else "less"
            detail = f"{name} is blank {often} often than it was: for {each.missing_rate:.1%} of applicants."
            yield Alarm("missing", name, each.missing_status, detail)
        if each.unseen_status == "higher":
            detail = f"{name} has a value that training never saw for {each.unseen_rate:.1%} of applicants."
            yield Alarm("unseen", name, each.unseen_status, detail)


def about_outcomes(outcomes: Performance) -> Iterator[Alarm]:
    """Doing better than expected is no alarm."""
    alike = "for validation loans with the same scores"
    if outcomes.auc_status == "lower":
        detail = f"The AUC is {outcomes.auc:.2f}, against {outcomes.expected_auc:.2f} {alike}."
        yield Alarm("auc", None, "lower", detail)
    if outcomes.bad_rate_status == "higher":
        rate, expected = outcomes.actual_bad_rate, outcomes.expected_bad_rate
        yield Alarm(
            "bad_rate", None, "higher", f"{rate:.1%} of loans went bad, against {expected:.1%} {alike}."
        )

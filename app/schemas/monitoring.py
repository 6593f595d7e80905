"""Monitoring, backtests and the comparison of versions, as callers see them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from app.core.algorithms import Algorithm
from app.core.decision.policy import Decision
from app.core.evaluation import Interval, share
from app.core.monitoring.alarms import Alarm
from app.core.monitoring.differences import AucComparison
from app.core.monitoring.drift import Figures
from app.core.monitoring.periods import Latest
from app.schemas.common import Name, Number, example
from app.schemas.policies import PolicyChoice
from app.schemas.predictions import Period
from app.schemas.scoring import VersionChoice
from app.schemas.training import Cutoffs

# How a loan counts in the figures that use outcomes.
Ending = Literal["good", "bad", "unknown", "seen_in_training"]


class Group(BaseModel):
    """Some applications, and how their loans ended."""

    count: int
    outcomes: int = Field(description="How many have ended good or bad, without those seen in training.")
    bad: int
    bad_rate: float | None
    seen_in_training: int

    @classmethod
    def of(cls, loans: Counter[Ending], **more: Any) -> Self:
        ended = loans["good"] + loans["bad"]
        return cls(
            count=loans.total(),
            outcomes=ended,
            bad=loans["bad"],
            bad_rate=share(loans["bad"], ended),
            seen_in_training=loans["seen_in_training"],
            **more,
        )


class MonitoringQuery(VersionChoice, Period):
    pass


class Reviewed(Group):
    share: float | None = Field(description="Of the predictions that had the same decision before review.")


class Reviews(BaseModel):
    """What underwriters made of the decisions. An application's latest review counts."""

    waiting: int = Field(description="Referrals that wait for a review.")
    reviewed: int
    referrals_approved: Reviewed
    referrals_declined: Reviewed
    overridden_to_approve: Reviewed = Field(description="Declined, and then approved by a person.")
    overridden_to_decline: Reviewed = Field(description="Approved, and then declined by a person.")


@dataclass(frozen=True)
class Month(Figures):
    month: str


@dataclass(frozen=True)
class _Headline:
    model: str
    version: int
    alias: str | None
    alarms: list[Alarm]
    latest: Latest | None


@dataclass(frozen=True)
class Monitoring(Figures, _Headline):
    """`alarms` are those of the `latest` period. The figures after that are of all the months together."""

    baseline: Literal["training", "logged_applicants"]
    reviews: Reviews
    months: list[Month]


class BacktestRequest(Period):
    model_config = example(version=2)

    version: Number | None = Field(None, description="The challenger. Default: the alias's, or the champion.")
    policy: PolicyChoice | None = Field(None, description="Default: what would apply if it took that place.")
    alias: Name | None = Field(
        None, description="Only this alias's answers. A shadow's count only if it is named."
    )


class Swap(Group):
    application_ids: list[str] = Field(description="The first 1,000.")


class Caught(Group):
    """The applications on which a rule fired. One can be caught by several."""

    code: str
    then: Literal["decline", "refer"]
    text: str
    approved_then: int = Field(description="Of those, how many the log has as approved.")


class Side(BaseModel):
    approval_rate: float | None
    auc: float | None
    decisions: dict[Decision, Group]


class Backtest(BaseModel):
    model: str
    version: int
    policy: Cutoffs
    swap_out: Swap = Field(description="Approved then, not approved now.")
    swap_in: Swap = Field(description="Not approved then, approved now.")
    kept: Group = Field(description="Approved then and now.")
    notes: list[str] = Field(description="What to bear in mind about these figures.")
    applications: int = Field(description="Those re-decided. An application's latest prediction counts.")
    seen_in_training: int = Field(description="Of those, loans that either side learnt from.")
    unscorable: int = Field(description="Those that the version cannot score, and that are left out.")
    unscorable_fields: dict[str, int]
    damaged_blocks: list[str] = Field(description="Parts of the log that cannot be read, and are left out.")
    rules: list[Caught]
    logged: Side
    challenger: Side
    comparison: AucComparison


class VersionStanding(BaseModel):
    """A version among those that were validated on the same records, with the same target."""

    version: int
    algorithm: Algorithm
    dataset: str
    target: str
    bad_labels: list[str]
    measure: Literal["auc", "accuracy"]
    value: float | None
    interval: Interval | None
    compared_with: list[int] = []
    best_version: int | None = None
    is_best: bool = False
    difference: float | None = Field(None, description="From the best; for the best, from the runner-up.")
    more_than_chance: bool | None = None
    detail: str

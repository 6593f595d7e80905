"""What a training run gives back. All but `Trained` is plain data that names no record."""

from dataclasses import dataclass
from typing import Literal

from app.core.decision.policy import Decision, Policy
from app.core.evaluation import CalibrationBand, Confusion, Interval, RocPoint, Tally
from app.core.expressions import Expression
from app.core.learner import Learner, Preset, Sample
from app.core.serving.features import Feature

ExclusionReason = Literal["identifier", "constant", "date", "text", "protected", "location", "ignored"]
# How the risk moves as a number rises.
Direction = Literal["increasing", "decreasing", "free", "no_effect"]
Method = Literal["cross_validation", "holdout", "out_of_time"]


@dataclass(frozen=True)
class Excluded:
    column: str
    reason: ExclusionReason


@dataclass(frozen=True)
class ColumnUse:
    """What training does with a column, and a sentence that says why. It quotes no value."""

    column: str
    use: Literal["feature", "suspected_leak", ExclusionReason]
    reason: str


@dataclass(frozen=True)
class ModelWarning:
    code: str
    detail: str


@dataclass(frozen=True)
class Validation:
    """Measured on `records` that took no part in fitting or tuning. A plain classifier has only accuracy."""

    method: Method
    records: int
    accuracy: float | None
    auc: float | None = None
    auc_interval: Interval | None = None
    gini: float | None = None
    ks: float | None = None
    brier: float | None = None


@dataclass(frozen=True)
class Importance:
    """A feature's share of the model."""

    feature: str
    importance: float


@dataclass(frozen=True)
class Cutoff:
    """Approving everyone below a probability of bad. Profit is per applicant; a good loan gains 1."""

    approve_below: float
    approval_rate: float
    bad_rate: float
    expected_profit: float


@dataclass(frozen=True)
class DecisionOutcome:
    """How the validation loans with one decision turned out."""

    decision: Decision
    good: int
    bad: int


@dataclass(frozen=True)
class PolicySummary:
    """What the suggested policy assumes, and the shares of the held-out loans that get each decision."""

    assumption: str
    loss_ratio: float
    break_even: float
    target_approval_rate: float | None
    approve_share: float
    refer_share: float
    decline_share: float


@dataclass(frozen=True)
class LoanPeriod:
    """The loans made in a period. `bad_rate` is among the finished; only held-out periods have an AUC."""

    period: str
    loans: int
    finished: int
    finished_share: float
    bad_rate: float | None
    auc: float | None


@dataclass(frozen=True)
class OutOfTime:
    """A model fitted on the earlier loans and tried on those of `first_test_period` and later."""

    date_column: str
    first_test_period: str | None
    validation: Validation | None
    periods: list[LoanPeriod]


@dataclass(frozen=True)
class GroupTreatment:
    """`approval_ratio` is to the best-treated group; it is null where the group is too small to tell."""

    group: str
    records: int
    approval_rate: float
    approval_ratio: float | None
    bad_rate: float
    auc: float | None


@dataclass(frozen=True)
class Fairness:
    column: str
    used_by_model: bool
    groups: list[GroupTreatment]


@dataclass(frozen=True)
class PossibleReason:
    """A reason in its default wording. The last two are for a blank, and for a special code if it has any."""

    feature: str
    code: str
    text: str
    text_if_blank: str
    text_if_special: str | None = None


@dataclass(frozen=True)
class Report:
    """A part is empty or null where it needs a credit model, a validation or a date column and has none."""

    class_counts: dict[str, int]
    importance: list[Importance]
    confusion: Confusion | None
    roc: list[RocPoint]
    calibration: list[CalibrationBand]
    cutoffs: list[Cutoff]
    policy: PolicySummary | None
    decisions: list[DecisionOutcome]
    out_of_time: OutOfTime | None
    fairness: list[Fairness]
    reasons: list[PossibleReason]


@dataclass(frozen=True)
class Trained:
    """A fitted model, with all that was found out on the way."""

    learner: Learner
    # What the learner was fitted on. Its rows follow the order of this sample's features.
    sample: Sample
    # The target column, and the label shown for each class number.
    target: str
    classes: tuple[str, ...]
    bad_labels: list[str]
    good_labels: list[str]
    preset: Preset
    features: list[str]
    excluded: list[Excluded]
    protected_used: list[str]
    rows: int
    rows_left_out: dict[str, int]
    warnings: list[ModelWarning]
    validation: Validation | None
    report: Report
    suggested_policy: Policy | None
    # The probabilities of bad (or top probabilities) to expect of new applicants, lowest first.
    reference_scores: list[float]
    # The validation loans, pooled by score so that no tally is one person's.
    held_out: list[Tally]
    # What training saw of each feature, in the sample's order, and of the other raw fields that it reads.
    descriptions: list[Feature]
    sources: list[Feature]
    derived: dict[str, Expression]
    # The column by which one customer's loans were kept in one fold.
    customer_column: str | None

    @property
    def directions(self) -> dict[str, Direction]:
        """Of each number in a credit model."""
        names: dict[int | None, Direction] = {1: "increasing", -1: "decreasing", 0: "no_effect", None: "free"}
        numbers = [each for each in self.descriptions if each.is_number and self.sample.credit]
        return {each.name: names[each.direction] for each in numbers}

    @property
    def special_codes(self) -> dict[str, list[float]]:
        fields = [*self.descriptions, *self.sources]
        return {each.name: list(each.special_codes) for each in fields if each.special_codes}

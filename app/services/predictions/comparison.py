"""A model's versions side by side, by how they did in validation."""

from collections import defaultdict
from math import hypot, sqrt

from app.core.evaluation import Interval
from app.core.monitoring.differences import Z_95
from app.schemas.monitoring import VersionStanding
from app.services.models import registry
from app.services.models.registry import VersionRow
from app.services.predictions.outcomes import label_keys
from app.store.database import Database


def compare_versions(database: Database, model: str) -> list[VersionStanding]:
    """Each ready version, oldest first. Only those with the same records and target are compared."""
    with database.read() as connection:
        versions = registry.ready_versions(connection, registry.find_model(connection, model))
    standings = list(map(_alone, versions))
    comparable = defaultdict(list)
    for version, standing in zip(versions, standings, strict=True):
        if standing.value is not None:
            trained = version.trained
            labels = (frozenset(label_keys(each)) for each in (trained.bad_labels, trained.good_labels))
            comparable[version.dataset_digest, version.last_position, trained.target, *labels].append(
                standing
            )
    for group in comparable.values():
        if len(group) > 1:
            _rank(group)
    return standings


def _alone(version: VersionRow) -> VersionStanding:
    trained, validation = version.trained, version.trained.validation
    value = interval = None
    if validation and trained.bad_labels:
        value, interval = validation.auc, validation.auc_interval
    elif validation and (value := validation.accuracy) is not None:
        reach = Z_95 * sqrt(value * (1 - value) / validation.records)
        interval = Interval(max(value - reach, 0), min(value + reach, 1))
    return VersionStanding(
        version=version.number,
        algorithm=version.training_request.algorithm,
        dataset=version.dataset,
        target=trained.target,
        bad_labels=trained.bad_labels,
        measure="auc" if trained.bad_labels else "accuracy",
        value=value,
        interval=interval,
        detail="It has too few records to be validated."
        if value is None
        else "No other version was validated on the same records and target. A backtest can compare them.",
    )


def _rank(group: list[VersionStanding]) -> None:
    best, runner_up, *_ = sorted(group, key=lambda each: -(each.value or 0))
    for each in group:
        other = runner_up if each is best else best
        each.compared_with = [rival.version for rival in group if rival is not each]
        each.best_version, each.is_best = best.version, each is best
        each.difference = (each.value or 0) - (other.value or 0)
        if each.interval and other.interval:
            # No record's score is kept, so the two are taken as independent, which errs towards chance.
            widths = (side.high - side.low for side in (each.interval, other.interval))
            each.more_than_chance = abs(each.difference) > hypot(*widths) / 2
        place = "ahead of" if each is best else "behind"
        verdict = "is more than chance" if each.more_than_chance else "could be chance"
        each.detail = f"It is {abs(each.difference):.3f} {place} version {other.version}, which {verdict}."
        if round(each.difference, 3) == 0:
            each.detail = f"It is level with version {other.version}."

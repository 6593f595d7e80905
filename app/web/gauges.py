"""The worker's monitoring gauges, as Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from app.core.monitoring.periods import Latest
from app.services.predictions import gauges
from app.store.database import Database

_HELP = {
    "monitoring_alarm": "1 while a measure has moved by more than chance and by enough to matter.",
    "monitoring_status": "1 for each measure's present status.",
    "monitoring_predictions": "Predictions in the latest period with enough data.",
    "monitoring_outcomes": "Ended loans in the latest period with enough of them.",
    "score_psi": "Population stability index of the score.",
    "feature_psi": "Population stability index of a feature.",
    "approval_rate": "Share of applicants approved.",
    "expected_approval_rate": "The share to expect under the policies that decided.",
    "auc": "AUC of the loans that have ended.",
    "expected_auc": "AUC of validation loans with the same scores.",
    "bad_rate": "Share of the ended loans that went bad.",
    "expected_bad_rate": "The share to expect from validation loans with the same scores.",
    "referrals_waiting": "Referrals that wait for a review.",
    "monitoring_version": "The version that is monitored.",
    "monitoring_failed": "1 if the worker could not compute the gauges; its log says why.",
    "monitoring_timestamp_seconds": "When the worker last computed the gauges.",
}

# A metric's name, its value, and its labels beyond those of the alias.
_Sample = tuple[str, float | None, dict[str, str]]


class MonitoringGauges(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(f"loanleaf_{name}", text) for name, text in _HELP.items()}
        for reading in gauges.read(self._database):
            own = {"model": reading.model, "alias": reading.alias, "shadow": str(reading.shadow).lower()}
            for name, value, labels in _samples(reading):
                if value is not None:
                    families[name].add_sample(families[name].name, own | labels, value)
        yield from families.values()


def _samples(reading: gauges.Reading) -> Iterator[_Sample]:
    yield "monitoring_version", reading.version, {}
    yield "monitoring_failed", reading.failed, {}
    yield "monitoring_timestamp_seconds", reading.computed_at.timestamp(), {}
    if not reading.failed:
        yield "referrals_waiting", reading.referrals_waiting, {}
    if latest := reading.latest:
        outcomes = latest.outcomes
        yield "monitoring_predictions", latest.predictions, {}
        yield "monitoring_outcomes", outcomes.count, {}
        yield "score_psi", latest.score_psi, {}
        yield "approval_rate", latest.approval_rate, {}
        yield "expected_approval_rate", latest.expected_approval_rate, {}
        yield "auc", outcomes.auc, {}
        yield "expected_auc", outcomes.expected_auc, {}
        yield "bad_rate", outcomes.actual_bad_rate, {}
        yield "expected_bad_rate", outcomes.expected_bad_rate, {}
        yield from (("feature_psi", psi, {"feature": name}) for name, psi in latest.feature_psi.items())
        ringing = {(alarm.measure, alarm.feature) for alarm in latest.alarms}
        for measure, feature, status in _statuses(latest):
            labels = {"measure": measure} | ({"feature": feature} if feature else {})
            yield "monitoring_alarm", (measure, feature) in ringing, labels
            yield "monitoring_status", 1, labels | {"status": status}


def _statuses(latest: Latest) -> Iterator[tuple[str, str | None, str]]:
    yield "score", None, latest.score_status
    yield "approval", None, latest.approval_status
    yield "auc", None, latest.outcomes.auc_status
    yield "bad_rate", None, latest.outcomes.bad_rate_status
    for each in latest.features:
        yield "feature", each.feature, each.psi_status
        yield "missing", each.feature, each.missing_status
        yield "unseen", each.feature, each.unseen_status

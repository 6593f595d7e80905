"""How a version has done since it went into service."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from fastapi import Request, Response
from markupsafe import Markup

from app.core.monitoring import MIN_PREDICTIONS
from app.schemas.monitoring import MonitoringQuery, Month
from app.services.models import registry
from app.services.predictions import monitoring
from app.store.database import Database
from app.web.context import Shared
from app.web.pages import charts, forms
from app.web.pages.addresses import MODEL
from app.web.pages.rendering import View, Viewing, respond
from app.web.routing import ModelName, RoleRouter

analyst = RoleRouter("analyst", "Pages")
ROUTERS = (analyst,)


class _Trend(NamedTuple):
    """A chart over the months. `status` and `lines` name a month's attributes."""

    title: str
    axis: str
    status: str
    lines: tuple[str, ...]
    is_percent: bool
    top: float


_TRENDS = (
    _Trend(
        "Approval rate",
        "Applicants approved",
        "approval_status",
        ("approval_rate", "expected_approval_rate"),
        True,
        1,
    ),
    _Trend("Shift in the scores", "PSI", "score_status", ("score_psi",), False, 0.25),
    _Trend("Ranking", "AUC", "outcomes.auc_status", ("outcomes.auc", "outcomes.expected_auc"), False, 1),
    _Trend(
        "Bad rate",
        "Finished loans that went bad",
        "outcomes.bad_rate_status",
        ("outcomes.actual_bad_rate", "outcomes.expected_bad_rate"),
        True,
        0,
    ),
)


@analyst.get(f"{MODEL}/monitoring")
async def show_monitoring(name: ModelName, request: Request, view: Viewing, shared: Shared) -> Response:
    query = forms.read_query(MonitoringQuery, request)
    return respond(await shared.offload(_html, view, shared.database, name, query))


def _html(view: View, database: Database, name: str, query: MonitoringQuery) -> str:
    overall = monitoring.monitor(database, name, query)
    features = overall.latest.features if overall.latest else []
    return view.html(
        "monitoring.html",
        name=name,
        model=registry.get_model(database, name),
        query=query,
        overall=overall,
        trends=list(_trends(overall.months)),
        features=sorted(features, key=lambda drift: -(drift.psi or 0)),
        fewest=MIN_PREDICTIONS,
        charts=charts,
    )


def _trends(months: list[Month]) -> Iterator[tuple[str, Markup, list[str]]]:
    """Each with its title and legend. A month with too little data is a gap, or it would flatten the rest."""
    for trend in _TRENDS:
        judged = [
            at for at, month in enumerate(months) if attrgetter(trend.status)(month) != "too_little_data"
        ]
        if len(judged) > 1:
            drawn = range(judged[0], judged[-1] + 1)
            lines = (
                [attrgetter(line)(months[at]) if at in judged else None for at in drawn]
                for line in trend.lines
            )
            periods = [months[at].month for at in drawn]
            chart = charts.over_time(periods, trend.axis, *lines, percent=trend.is_percent, top=trend.top)
            yield trend.title, chart, ["Actual", "Expected"] if len(trend.lines) > 1 else []

"""How a version has done since it went into service."""

from fastapi import Request, Response

from app.core.serving.drift import MIN_PREDICTIONS
from app.schemas.monitoring import MonitoringQuery
from app.services.models import registry
from app.services.predictions import monitoring
from app.store.database import Database
from app.web.context import Shared
from app.web.pages import charts, forms
from app.web.pages.addresses import MODEL
from app.web.pages.rendering import View, Viewing, respond
from app.web.routing import ModelName, router_for

analyst = router_for("analyst", "Pages")
ROUTERS = (analyst,)


@analyst.get(f"{MODEL}/monitoring")
async def show_monitoring(name: ModelName, request: Request, view: Viewing, shared: Shared) -> Response:
    query = forms.read_query(MonitoringQuery, request)
    return respond(await shared.offload(_html, view, shared.database, name, query))


def _html(view: View, database: Database, name: str, query: MonitoringQuery) -> str:
    return view.html(
        "monitoring.html",
        name=name,
        model=registry.get_model(database, name),
        query=query,
        overall=monitoring.monitor(database, name, query),
        fewest=MIN_PREDICTIONS,
        charts=charts,
    )

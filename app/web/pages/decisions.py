"""Past decisions. The services show a scorer only its own."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request, Response

from app.errors import NotFoundError
from app.schemas.predictions import LoggedPrediction, LogSearch
from app.schemas.registry import AliasState
from app.services.models import aliases
from app.services.models.registry import CHAMPION
from app.services.predictions import queries
from app.store.database import Database
from app.web.context import Db, Who
from app.web.pages import forms
from app.web.pages.addresses import MODEL, PREFIX
from app.web.pages.rendering import Viewing, redirect
from app.web.routing import ModelName, router_for

scorer = router_for("scorer", "Pages")
ROUTERS = (scorer,)

_ROWS_PER_PAGE = 25


@scorer.get(f"{MODEL}/decisions")
def show_decisions(name: ModelName, request: Request, view: Viewing, database: Db, caller: Who) -> Response:
    query = forms.read_query(LogSearch, request).model_copy(update={"limit": _ROWS_PER_PAGE})
    found = queries.search(database, name, query, caller)
    if query.application_id and len(found.items) == 1 and not query.cursor:
        return redirect(view.link("predictions", found.items[0].id))
    older = view.link("models", name, "decisions", **query.model_dump() | {"cursor": found.next_cursor})
    return view.page("decisions.html", name=name, query=query, found=found, older=older)


@scorer.get(f"{PREFIX}/predictions")
def find_decision(
    prediction_id: Annotated[str, Query(alias="id")], view: Viewing, database: Db, caller: Who
) -> Response:
    found = queries.get_prediction(database, prediction_id.strip(), caller)
    return redirect(view.link("predictions", found.id))


@scorer.get(f"{PREFIX}/predictions/{{prediction_id}}")
def show_decision(prediction_id: str, view: Viewing, database: Db, caller: Who) -> Response:
    logged = queries.get_prediction(database, prediction_id, caller)
    live = _live_then(database, logged) if view.is_analyst else []
    return view.page("decision.html", name=logged.model, logged=logged, live=live)


def _live_then(database: Database, logged: LoggedPrediction) -> list[AliasState]:
    live = []
    for alias in sorted({CHAMPION, logged.alias or CHAMPION}):
        with suppress(NotFoundError):
            live.append(aliases.get_alias(database, logged.model, alias, logged.created_at))
    return live

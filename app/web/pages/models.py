"""The home page, and a model's versions side by side with what is live."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import ConfigDict

from app.schemas.common import Input, Name, PageQuery
from app.services.models import aliases, registry
from app.services.models.alias_changes import CHAMPION
from app.services.predictions.comparison import compare_versions
from app.web.context import Db
from app.web.pages import forms
from app.web.pages.addresses import MODEL, PREFIX
from app.web.pages.rendering import Viewing, redirect
from app.web.routing import ModelName, RoleRouter

scorer, analyst = ROUTERS = RoleRouter("scorer", "Pages"), RoleRouter("analyst", "Pages")

_ROWS_PER_PAGE = 50
_MAX_CHANGES = 200


class _Errand(Input):
    """A scorer may not list the models, so its home page asks for a name."""

    model_config = ConfigDict(str_strip_whitespace=True)

    model: Name
    page: Literal["try", "decisions", "referrals"]
    alias: str | None = None
    application_id: str | None = None


@scorer.get(PREFIX)
def show_home(view: Viewing, database: Db, cursor: Name | None = None) -> Response:
    if not view.is_analyst:
        return view.page("desk.html")
    models = registry.list_models(database, PageQuery(limit=_ROWS_PER_PAGE, cursor=cursor))
    champions = {
        model.name: registry.get_version(database, model.name, model.aliases[CHAMPION])
        for model in models.items
        if CHAMPION in model.aliases
    }
    return view.page("models.html", models=models, champions=champions)


@scorer.get(f"{PREFIX}/open")
async def open_model(request: Request, view: Viewing) -> Response:
    errand = forms.read_query(_Errand, request)
    return redirect(
        view.link("models", errand.model, errand.page, **errand.model_dump(exclude={"model", "page"}))
    )


@analyst.get(MODEL)
def show_model(
    name: ModelName, view: Viewing, database: Db, before: Annotated[int | None, Query(ge=1)] = None
) -> Response:
    numbers = sorted(registry.get_model(database, name).versions, reverse=True)
    numbers = [number for number in numbers if before is None or number < before]
    return view.page(
        "model.html",
        name=name,
        versions=[registry.get_version(database, name, number) for number in numbers[:_ROWS_PER_PAGE]],
        standings={each.version: each for each in compare_versions(database, name)},
        has_older=len(numbers) > _ROWS_PER_PAGE,
        live=aliases.list_aliases(database, name).items,
        history=aliases.history(database, name, PageQuery(limit=_MAX_CHANGES), newest_first=True),
    )

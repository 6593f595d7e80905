"""Past decisions, and their review. The services show a scorer only its own."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request, Response

from app.core.impacts import MAX_REASONS
from app.errors import ConflictError, InvalidError, NotFoundError
from app.schemas.predictions import LoggedPrediction, LogSearch
from app.schemas.registry import AliasState
from app.schemas.reviews import CounterOffer, ReviewReason, ReviewRequest
from app.services.keys import Caller
from app.services.models import aliases
from app.services.models.alias_changes import CHAMPION
from app.services.predictions import access, queries, reviews
from app.services.predictions.counter_offers import counter_offers
from app.services.scoring.model_cache import ModelCache
from app.store.database import Database
from app.web.context import Context, Db, Shared, Who
from app.web.pages import forms
from app.web.pages.addresses import MODEL, PREFIX
from app.web.pages.forms import Form, Posted
from app.web.pages.rendering import View, Viewing, redirect, respond
from app.web.routing import ModelName, RoleRouter

scorer, underwriter = ROUTERS = RoleRouter("scorer", "Pages"), RoleRouter("underwriter", "Pages")

_DECISION = f"{PREFIX}/predictions/{{prediction_id}}"
_ROWS_PER_PAGE = 25
# Fewer, since finding one applicant's counter-offers means scoring it many times.
_REFERRALS_PER_PAGE = 10


@scorer.get(f"{MODEL}/decisions")
def show_decisions(name: ModelName, request: Request, view: Viewing, database: Db, caller: Who) -> Response:
    query = forms.read_query(LogSearch, request).model_copy(update={"limit": _ROWS_PER_PAGE})
    found = queries.search(database, name, query, caller)
    if query.application_id and len(found.items) == 1 and not query.cursor:
        return redirect(view.link("predictions", found.items[0].id))
    following = query.model_dump(exclude_defaults=True) | {"cursor": found.next_cursor}
    return view.page(
        "decisions.html",
        name=name,
        query=query,
        found=found,
        older=view.link("models", name, "decisions", **following),
        is_confined=access.confined_to(caller) is not None,
    )


@scorer.get(f"{MODEL}/referrals")
async def show_referrals(
    name: ModelName, request: Request, view: Viewing, shared: Shared, caller: Who
) -> Response:
    query = forms.read_query(LogSearch, request).model_copy(
        update={"limit": _REFERRALS_PER_PAGE, "open": True}
    )
    return respond(await shared.offload(_referrals_html, view, shared.database, name, query, caller))


@scorer.get(f"{PREFIX}/predictions")
def find_decision(
    prediction_id: Annotated[str, Query(alias="id")], view: Viewing, database: Db, caller: Who
) -> Response:
    found = queries.get_prediction(database, prediction_id.strip(), caller)
    return redirect(view.link("predictions", found.id))


@scorer.get(_DECISION)
def show_decision(prediction_id: str, view: Viewing, shared: Shared, caller: Who) -> Response:
    return _decision_page(view, shared, prediction_id, caller, Form())


@underwriter.post(_DECISION)
def review_decision(prediction_id: str, form: Posted, view: Viewing, shared: Shared, caller: Who) -> Response:
    if form.is_redraw:
        return _decision_page(view, shared, prediction_id, caller, form)
    try:
        logged = queries.get_prediction(shared.database, prediction_id, caller)
        reviews.add(shared.database, prediction_id, _review(form, logged), caller)
    except (InvalidError, ConflictError) as error:
        return _decision_page(view, shared, prediction_id, caller, form, error.detail)
    return redirect(view.link("predictions", prediction_id))


def _review(form: Form, logged: LoggedPrediction) -> ReviewRequest:
    if not form["note"]:
        raise InvalidError("invalid_request", "Write a note that says why.")
    reasons: list[ReviewReason | str] = []
    if form["decision"] == "decline":
        given = enumerate(logged.reasons or ())
        reasons += [
            ReviewReason(code=each.code, text=each.text) for at, each in given if form[f"reason.{at}"]
        ]
        reasons += filter(None, [form["own_reason"]])
        if not 0 < len(reasons) <= MAX_REASONS:
            detail = f"To decline, give the applicant from 1 to {MAX_REASONS} reasons."
            raise InvalidError("invalid_request", detail)
    return forms.validated(
        ReviewRequest,
        decision=form["decision"],
        note=form["note"].replace("\r\n", "\n"),
        reasons=reasons,
        supersedes=form.whole_number("supersedes"),
    )


def _decision_page(
    view: View, shared: Context, prediction_id: str, caller: Caller, form: Form, refusal: str | None = None
) -> Response:
    database = shared.database
    logged = queries.get_prediction(database, prediction_id, caller)
    return view.page(
        "decision.html",
        422 if refusal else 200,
        name=logged.model,
        logged=logged,
        offers=_offers(database, shared.scoring.cache, logged, caller),
        live=_live_then(database, logged) if view.is_analyst else [],
        is_confined=access.confined_to(caller) is not None,
        form=form,
        refusal=refusal,
    )


def _referrals_html(view: View, database: Database, name: str, query: LogSearch, caller: Caller) -> str:
    found, cache = queries.search(database, name, query, caller), ModelCache(database)
    offers = {logged.id: _offers(database, cache, logged, caller) for logged in found.items}
    return view.html("referrals.html", name=name, query=query, found=found, offers=offers)


def _offers(
    database: Database, cache: ModelCache, logged: LoggedPrediction, caller: Caller
) -> list[CounterOffer]:
    if logged.erased_at or not logged.id or logged.final_decision in (None, "approve"):
        return []
    live = {state.alias: state.policy for state in aliases.list_aliases(database, logged.model).items}
    policy = live.get(logged.alias or "")
    # Asked first, so that no model is loaded for a policy that makes no offers.
    return counter_offers(database, cache, logged.id, caller).items if policy and policy.adjustable else []


def _live_then(database: Database, logged: LoggedPrediction) -> list[AliasState]:
    live = []
    for alias in sorted({CHAMPION, logged.alias or CHAMPION}):
        with suppress(NotFoundError):
            live.append(aliases.get_alias(database, logged.model, alias, logged.created_at))
    return live

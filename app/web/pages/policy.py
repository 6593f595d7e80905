"""Editing an alias's policy, backtesting it, putting it live and rolling it back."""

import asyncio
from collections.abc import Callable

from fastapi import Request, Response

from app.errors import ConflictError, InvalidError
from app.schemas.monitoring import Backtest, BacktestRequest
from app.schemas.policies import PolicyChoice
from app.schemas.registry import AliasRequest, RollbackRequest
from app.schemas.scoring import VersionChoice
from app.services import idempotency
from app.services.keys import Caller
from app.services.models import aliases, artifacts, registry
from app.services.models.alias_changes import CHAMPION
from app.services.models.aliases import Draft
from app.services.models.preconditions import Precondition
from app.services.models.registry import VersionRow
from app.services.predictions import backtests
from app.store.database import Database
from app.web.context import Context, Shared, Who
from app.web.pages import forms, policy_form
from app.web.pages.addresses import MODEL
from app.web.pages.forms import Form, Posted
from app.web.pages.rendering import View, Viewing, redirect, respond
from app.web.routing import ModelName, RoleRouter

analyst, admin = ROUTERS = RoleRouter("analyst", "Pages"), RoleRouter("admin", "Pages")

_POLICY = f"{MODEL}/policy"
# Empty rows that are drawn to type in.
_SPARE = {"rule": 1, "grade": 2, "term": 1}


@analyst.get(_POLICY)
async def show_policy(name: ModelName, request: Request, view: Viewing, shared: Shared) -> Response:
    choice = forms.read_query(VersionChoice, request)
    form = await asyncio.to_thread(_first_form, shared.database, name, choice)
    return respond(*await shared.offload(_page, view, shared.database, name, form))


@analyst.post(_POLICY)
async def run_backtest(name: ModelName, form: Posted, view: Viewing, shared: Shared) -> Response:
    return respond(*await shared.offload(_page, view, shared.database, name, form, None, not form.is_redraw))


@admin.post(f"{_POLICY}/live")
async def put_live(name: ModelName, form: Posted, view: Viewing, shared: Shared, caller: Who) -> Response:
    def change(alias: str, precondition: Precondition) -> None:
        version = _version(shared.database, name, form)
        request = forms.validated(
            AliasRequest,
            version=version.number,
            policy=policy_form.policy_of(form) if version.trained.suggested_policy else None,
            shadow=bool(form["shadow"]),
            note=form["note"],
            force=bool(form["force"]),
        )
        aliases.set_alias(shared.database, name, alias, request, caller, precondition)

    return await _change(view, shared, name, form, caller, change)


@admin.post(f"{_POLICY}/rollback")
async def roll_back(name: ModelName, form: Posted, view: Viewing, shared: Shared, caller: Who) -> Response:
    def change(alias: str, precondition: Precondition) -> None:
        live = aliases.get_alias(shared.database, name, alias)
        request = forms.validated(RollbackRequest, from_version=live.version, note=form["note"])
        aliases.roll_back(shared.database, name, alias, request, caller, precondition)

    return await _change(view, shared, name, form, caller, change)


async def _change(
    view: View,
    shared: Context,
    name: str,
    form: Form,
    caller: Caller,
    change: Callable[[str, Precondition], None],
) -> Response:
    refusal = None
    if not form.is_redraw:
        key = idempotency.key_for(caller, form.idempotency_key(name, change.__qualname__))
        precondition = Precondition(key, form.whole_number("based_on"))
        try:
            if not form["note"]:
                raise InvalidError("invalid_request", "Write a note that says why.")
            await asyncio.to_thread(change, forms.read_name(form["alias"]), precondition)
            return redirect(view.link("models", name))
        except (InvalidError, ConflictError) as error:
            refusal = error
    return respond(*await shared.offload(_page, view, shared.database, name, form, refusal))


def _first_form(database: Database, name: str, choice: VersionChoice) -> Form:
    """A new alias starts from the champion's policy."""
    alias = choice.alias or CHAMPION
    own = aliases.draft(database, name, alias)
    source = own if own.live else aliases.draft(database, name, CHAMPION)
    fields = {
        "alias": alias,
        "based_on": str(own.change_id or ""),
        "version": str(choice.version or (source.live and source.live.version) or ""),
        "shadow": "on" if own.live and own.live.shadow else "",
    }
    return Form(fields | policy_form.fields_of(source.chosen_policy or PolicyChoice()))


def _version(database: Database, name: str, form: Form) -> VersionRow:
    """The one that the form names, or else the latest."""
    with database.read() as connection:
        if number := form.whole_number("version"):
            return registry.find_ready(connection, name, number)
        ready = registry.ready_versions(connection, registry.find_model(connection, name))
    if not ready:
        raise ConflictError("version_not_ready", f"No version of `{name}` is ready yet.")
    return ready[-1]


def _backtest(database: Database, version: VersionRow, draft: Draft, form: Form) -> Backtest:
    """On the alias's own answers. One that has made no decisions is tried on all those that were made."""
    request = BacktestRequest(
        version=version.number,
        policy=policy_form.policy_of(form),
        alias=draft.live.alias if draft.live and not draft.live.shadow else None,
    )
    return backtests.backtest(database, version.model, request)


def _page(
    view: View,
    database: Database,
    name: str,
    form: Form,
    refusal: InvalidError | ConflictError | None = None,
    with_backtest: bool = False,
) -> tuple[str, int]:
    alias, version = forms.read_name(form["alias"]), _version(database, name, form)
    draft, backtest = aliases.draft(database, name, alias), None
    if with_backtest:
        try:
            backtest = _backtest(database, version, draft, form)
        except InvalidError as error:
            refusal = error
    seen = {"based_on": str(draft.change_id or "")} if refusal and refusal.code == "alias_changed" else {}
    inputs = artifacts.load_profile(database, version.id).inputs
    defaults = {each.feature: each for each in registry.get_report(database, name, version.number).reasons}
    with database.read() as connection:
        ready = registry.ready_versions(connection, version.model_id)
    html = view.html(
        "policy.html",
        name=name,
        model=registry.get_model(database, name),
        alias=alias,
        draft=draft,
        versions=ready,
        suggested=version.trained.suggested_policy,
        form=Form({**form.fields, **seen, "version": str(version.number)}),
        rows={kind: policy_form.rows_to_draw(form, kind, spare) for kind, spare in _SPARE.items()},
        policy_fields={field: text for field, text in form.fields.items() if policy_form.is_of_policy(field)},
        default_reasons=defaults,
        worded=policy_form.with_chosen(defaults, policy_form.worded(form)),
        may_be_blank=policy_form.with_chosen([each.name for each in inputs], form.group("refer_if_missing.")),
        adjustable=policy_form.with_chosen(
            [each.name for each in inputs if each.is_number], form.group("adjustable.")
        ),
        backtest=backtest,
        refusal=refusal,
    )
    return html, 422 if refusal else 200

"""Try an applicant: a form made from the model's schema. An analyst's try is a dry run."""

import asyncio
from collections.abc import Mapping
from typing import Any, NamedTuple

from fastapi import Request, Response

from app.core.serving.binding import ApplicantError
from app.core.values import BadValueError, ColumnFormat, as_text, cell_reader, fold
from app.errors import InvalidError
from app.schemas.answers import Prediction
from app.schemas.common import pointer
from app.schemas.scoring import ScoringOptions, VersionChoice
from app.services.models import registry
from app.services.scoring.applicants import applicant_error, read_application_id
from app.services.scoring.entrance import ScoringRequest
from app.services.scoring.input_schema import input_schema
from app.services.scoring.scorer import Scorer
from app.store.database import Database
from app.web.context import Shared, Who
from app.web.pages import forms
from app.web.pages.addresses import MODEL
from app.web.pages.rendering import View, Viewing, redirect
from app.web.routing import ModelName, router_for

scorer = router_for("scorer", "Pages")
ROUTERS = (scorer,)

_FORM_BYTES = 2**18
# Keeps a feature called `token` apart from the form's own fields.
_FEATURE = "applicant."


class Field(NamedTuple):
    name: str
    input_name: str
    pointer: str
    is_number: bool
    unit: str | None
    examples: list[str]
    lists_every_category: bool
    # None if the form lacked it, as one drawn for an earlier champion may.
    text: str | None


@scorer.get(f"{MODEL}/try")
async def show_trial(
    name: ModelName, request: Request, view: Viewing, shared: Shared, caller: Who
) -> Response:
    choice = forms.read_query(VersionChoice, request)
    served = await shared.scoring.scorer(caller, name, choice)
    fields = _fields(served, {})
    if view.is_analyst:  # a scorer's form starts empty, so that no made-up value is logged by mistake
        fields = [field._replace(text=next(iter(field.examples), "")) for field in fields]
    return await asyncio.to_thread(_page, view, shared.database, served, choice, fields)


@scorer.post(f"{MODEL}/try")
async def run_trial(
    name: ModelName, request: Request, view: Viewing, shared: Shared, caller: Who
) -> Response:
    choice = forms.read_query(VersionChoice, request)
    form = await forms.read_form(request, forms.SESSION_COOKIE, _FORM_BYTES)
    options = ScoringOptions(**choice.model_dump(), dry_run=view.is_analyst, explain=view.is_analyst)
    served = await shared.scoring.scorer(caller, name, choice)
    fields, application_id = _fields(served, form), form.get("application_id", "")
    applicant = {field.name: _value(field) for field in fields if field.text is not None}
    result: dict[str, Any] = {"application_id": application_id}
    try:
        answer = await shared.scoring.score_one(
            ScoringRequest(caller, name, options), _application_id(application_id), applicant
        )
    except InvalidError as error:
        result["errors"] = {fault["pointer"]: fault["detail"] for fault in error.extra["errors"]}
    else:
        result["answer"] = answer
        if not options.dry_run:  # so that reloading the result does not log it again
            return redirect(view.link("predictions", answer.id))
    return await asyncio.to_thread(_page, view, shared.database, served, choice, fields, **result)


def _fields(served: Scorer, form: Mapping[str, str]) -> list[Field]:
    schema = input_schema(served)
    categories = {field.name: len(field.seen.categories) for field in served.fields if field.seen}
    # Folded, since a browser rewrites the line breaks in a name.
    sent = {
        fold(name.removeprefix(_FEATURE)): text for name, text in form.items() if name.startswith(_FEATURE)
    }
    return [
        Field(
            name,
            _FEATURE + name,
            pointer("applicant", name),
            "number" in described["type"],
            described.get("unit"),
            list(map(as_text, described["examples"])),
            len(described["examples"]) == categories.get(name),
            sent.get(fold(name)),
        )
        for name, described in schema["properties"].items()
    ]


def _value(field: Field) -> object:
    """A browser writes a number with a point, even where the model's data had decimal commas."""
    try:
        return cell_reader(ColumnFormat("number" if field.is_number else "category", field.unit))(field.text)
    except BadValueError:
        return field.text


def _application_id(text: str) -> str | None:
    try:
        return read_application_id(text)
    except ApplicantError as error:
        raise applicant_error(error) from None


def _page(
    view: View,
    database: Database,
    served: Scorer,
    choice: VersionChoice,
    fields: list[Field],
    application_id: str = "",
    errors: Mapping[str, str] | None = None,
    answer: Prediction | None = None,
) -> Response:
    return view.page(
        "trial.html",
        422 if errors else 200,
        name=served.name,
        number=served.number,
        classes=served.profile.classes,
        model=registry.get_model(database, served.name) if view.is_analyst else None,
        choice=choice,
        fields=fields,
        application_id=application_id,
        errors=errors or {},
        answer=answer,
    )

"""Try an applicant: a form made from the model's schema. An analyst's try is a dry run."""

import asyncio
from collections.abc import Mapping
from typing import Any, NamedTuple

from fastapi import Request, Response

from app.core.serving.binding import ApplicantError
from app.core.values import BadValueError, ColumnFormat, as_text, cell_reader, fold
from app.errors import InvalidError
from app.schemas.common import pointer
from app.schemas.scoring import Prediction, ScoringOptions, VersionChoice
from app.services.models import inspection, registry
from app.services.scoring.applicants import applicant_error, read_application_id
from app.services.scoring.scorer import Serving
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
    serving = await shared.scoring.serving(caller, name, choice)
    fields = _fields(serving, {})
    if view.is_analyst:  # a scorer's form starts empty, so that no made-up value is logged by mistake
        fields = [field._replace(text=next(iter(field.examples), "")) for field in fields]
    return await asyncio.to_thread(_page, view, shared.database, serving, choice, fields)


@scorer.post(f"{MODEL}/try")
async def run_trial(
    name: ModelName, request: Request, view: Viewing, shared: Shared, caller: Who
) -> Response:
    choice = forms.read_query(VersionChoice, request)
    form = await forms.read_form(request, forms.SESSION_COOKIE, _FORM_BYTES)
    options = ScoringOptions(**choice.model_dump(), dry_run=view.is_analyst, explain=view.is_analyst)
    run = await shared.scoring.start(caller, name, options)
    fields, application_id = _fields(run.serving, form), form.get("application_id", "")
    applicant = {field.name: _value(field) for field in fields if field.text is not None}
    result: dict[str, Any] = {"application_id": application_id}
    try:
        _, answered = await shared.scoring.predict(run, _application_id(application_id), applicant)
    except InvalidError as error:
        result["errors"] = {fault["pointer"]: fault["detail"] for fault in error.extra["errors"]}
    else:
        answer = result["answer"] = Prediction.model_validate_json(answered)
        shared.journal.note_decisions(run, [answer.decision])
        if not options.dry_run:  # so that reloading the result does not log it again
            return redirect(view.link("predictions", answer.id))
    return await asyncio.to_thread(_page, view, shared.database, run.serving, choice, fields, **result)


def _fields(serving: Serving, form: Mapping[str, str]) -> list[Field]:
    schema = inspection.input_schema(serving.profile, serving.name)
    categories = {feature.name: len(feature.categories) for feature in serving.profile.features}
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
            len(described["examples"]) == categories[name],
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
    serving: Serving,
    choice: VersionChoice,
    fields: list[Field],
    application_id: str = "",
    errors: Mapping[str, str] | None = None,
    answer: Prediction | None = None,
) -> Response:
    return view.page(
        "trial.html",
        422 if errors else 200,
        name=serving.name,
        number=serving.number,
        classes=serving.profile.classes,
        model=registry.get_model(database, serving.name) if view.is_analyst else None,
        choice=choice,
        fields=fields,
        application_id=application_id,
        errors=errors or {},
        answer=answer,
    )

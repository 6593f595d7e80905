"""Try an applicant: a form made from the model's schema. An analyst's try is a dry run by default."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from fastapi import Request, Response

from app.core.serving.binding import ApplicantError
from app.core.serving.inputs import InputField
from app.core.values import BadValueError, name_key
from app.errors import InvalidError
from app.schemas.answers import Prediction
from app.schemas.common import pointer
from app.schemas.scoring import ScoringOptions, VersionChoice
from app.services import idempotency
from app.services.models import registry
from app.services.scoring.applicants import applicant_error, read_application_id
from app.services.scoring.entrance import ScoringRequest
from app.services.scoring.input_schema import input_schema
from app.services.scoring.scorer import Scorer
from app.store.database import Database
from app.web.context import Shared, Who
from app.web.pages import forms, typed_numbers
from app.web.pages.addresses import MODEL
from app.web.pages.forms import Form, Posted
from app.web.pages.rendering import View, Viewing, redirect
from app.web.routing import ModelName, RoleRouter

scorer = RoleRouter("scorer", "Pages")
ROUTERS = (scorer,)

# Keeps a feature called `token` apart from the form's own fields.
_FEATURE = "applicant."


class _Trial(VersionChoice):
    """With `log`, an analyst too makes a real decision."""

    log: bool = False

    def options(self, view: View) -> ScoringOptions:
        is_dry = view.is_analyst and not self.log
        return ScoringOptions(alias=self.alias, version=self.version, dry_run=is_dry, explain=is_dry)


class Field(NamedTuple):
    source: InputField
    input_name: str
    pointer: str
    examples: list[str]
    lists_every_category: bool
    # None if the form lacked it, as one drawn for an earlier champion may.
    text: str | None


@scorer.get(f"{MODEL}/try")
async def show_trial(
    name: ModelName, request: Request, view: Viewing, shared: Shared, caller: Who
) -> Response:
    choice = forms.read_query(_Trial, request)
    served = await shared.scoring.scorer(caller, name, choice)
    # A form that logs starts empty, so that no made-up value is logged by mistake.
    examples = _fields(served, Form()) if choice.options(view).dry_run else []
    form = Form({field.input_name: field.examples[0] for field in examples if field.examples})
    return await asyncio.to_thread(_page, view, shared.database, served, choice, form)


@scorer.post(f"{MODEL}/try")
async def run_trial(
    name: ModelName, request: Request, form: Posted, view: Viewing, shared: Shared, caller: Who
) -> Response:
    choice = forms.read_query(_Trial, request)
    options = choice.options(view)
    served = await shared.scoring.scorer(caller, name, choice)
    answer, errors = None, {}
    if not form.is_redraw:
        key = idempotency.key_for(caller, form.idempotency_key(name, choice))
        try:
            answer = await shared.scoring.score_one(
                ScoringRequest(caller, name, options, key),
                _application_id(form["application_id"]),
                _applicant(_fields(served, form), may_be_empty=options.dry_run),
            )
        except InvalidError as error:
            faults = error.extra.get("errors") or [{"pointer": "", "detail": error.detail}]
            errors = {fault["pointer"]: fault["detail"] for fault in faults}
    if answer and not options.dry_run:
        return redirect(view.link("predictions", answer.id))
    return await asyncio.to_thread(_page, view, shared.database, served, choice, form, errors, answer)


def _fields(served: Scorer, form: Form) -> list[Field]:
    described = input_schema(served)["properties"]
    # Folded, since a browser rewrites the line breaks in a name.
    sent = {name_key(name): text for name, text in form.group(_FEATURE).items()}
    fields = []
    for each in served.fields_in_file_order:
        examples = ["true", "false"] if each.is_flag else described[each.name]["examples"]
        fields.append(
            Field(
                each,
                _FEATURE + each.name,
                pointer("applicant", each.name),
                [typed_numbers.written(one) if type(one) is float else one or "" for one in examples],
                each.is_flag or bool(each.seen and 0 < len(examples) == len(each.seen.categories)),
                sent.get(name_key(each.name)),
            )
        )
    return fields


def _applicant(fields: list[Field], may_be_empty: bool) -> dict[str, object]:
    applicant: dict[str, object] = {}
    faults = []
    for field in fields:
        name, is_number = field.source.name, field.source.format.type == "number"
        if field.text is not None:
            text = field.text.strip()
            try:
                applicant[name] = typed_numbers.read_field(text, field.source) if is_number else text or None
            except BadValueError as error:
                faults.append((name, f"`{name}` {error}."))
    if faults:
        raise applicant_error(ApplicantError(faults), "applicant")
    if not may_be_empty and all(value is None for value in applicant.values()):
        raise InvalidError("invalid_applicant", "Every field is empty. Enter what is known of the applicant.")
    return applicant


def _application_id(text: str) -> str | None:
    try:
        return read_application_id(text)
    except ApplicantError as error:
        raise applicant_error(error) from None


def _page(
    view: View,
    database: Database,
    served: Scorer,
    choice: _Trial,
    form: Form,
    errors: Mapping[str, str] = {},
    answer: Prediction | None = None,
) -> Response:
    fields = _fields(served, form)
    drawn = {field.input_name for field in fields}
    return view.page(
        "trial.html",
        422 if errors else 200,
        name=served.name,
        number=served.number,
        classes=served.profile.classes,
        model=registry.get_model(database, served.name) if view.is_analyst else None,
        choice=choice,
        logs=not choice.options(view).dry_run,
        form=form,
        fields=fields,
        # What was typed for another version's fields, should the analyst switch back.
        kept={
            name: text
            for name, text in form.fields.items()
            if name.startswith(_FEATURE) and name not in drawn and name.isprintable()
        },
        errors=errors,
        answer=answer,
    )

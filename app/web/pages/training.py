"""Training from a dataset: mark the outcomes, review the columns, and choose an algorithm."""

import asyncio

from fastapi import Request, Response
from pydantic import Field

from app.core.algorithms import ALGORITHMS
from app.errors import ConflictError, InvalidError
from app.schemas.common import MAX_INTEGER, Input, Name, Text
from app.schemas.training import Version
from app.services.datasets import catalogue
from app.services.datasets.outcome_values import outcome_values
from app.services.keys import Caller
from app.services.models import registry, training
from app.store.database import Database
from app.web.context import Shared, Who
from app.web.pages import forms, training_form
from app.web.pages.addresses import DATASET
from app.web.pages.forms import Form, Posted
from app.web.pages.rendering import View, Viewing, redirect, respond
from app.web.routing import ModelName as DatasetName
from app.web.routing import RoleRouter

analyst = RoleRouter("analyst", "Pages")
ROUTERS = (analyst,)

_ALGORITHM_CHOICES = [
    *((name, each.title, each.description) for name, each in ALGORITHMS.items()),
    ("all", "All of them", "A version of each, to compare."),
]


class _Start(Input):
    """The outcome's column, or else an earlier version whose request fills the form in."""

    target: Text = ""
    model: Name | None = None
    version: int | None = Field(None, ge=1, le=MAX_INTEGER)

    def earlier(self, database: Database) -> Version | None:
        return (
            registry.get_version(database, self.model, self.version) if self.model and self.version else None
        )


@analyst.get(f"{DATASET}/train")
async def show_training(name: DatasetName, request: Request, view: Viewing, shared: Shared) -> Response:
    start = forms.read_query(_Start, request)
    return respond(*await shared.offload(_page, view, shared.database, name, start, None))


@analyst.post(f"{DATASET}/train")
async def train(
    name: DatasetName, request: Request, form: Posted, view: Viewing, shared: Shared, caller: Who
) -> Response:
    start, refusal = forms.read_query(_Start, request), None
    if not form.is_redraw:
        try:
            model = await asyncio.to_thread(_start_training, shared.database, name, start, form, caller)
            return redirect(view.link("models", model))
        except (InvalidError, ConflictError) as error:
            refusal = error.detail
    return respond(*await shared.offload(_page, view, shared.database, name, start, form, refusal))


def _start_training(database: Database, dataset: str, start: _Start, form: Form, caller: Caller) -> str:
    model = forms.read_name(form["model"])
    for request in training_form.for_training(dataset, form, start.earlier(database)):
        key = form.idempotency_key(dataset, request.algorithm)
        training.start_training(database, model, request, caller, key)
    return model


def _page(
    view: View, database: Database, name: str, start: _Start, form: Form | None, refusal: str | None = None
) -> tuple[str, int]:
    """The columns are reviewed once the outcomes have been marked."""
    dataset = catalogue.get_dataset(database, name)
    earlier = start.earlier(database)
    is_marked = bool(form or earlier)
    outcomes = outcome_values(
        database, name, form["target"] if form else earlier.target if earlier else start.target
    )
    if earlier and not form:
        form = training_form.like(earlier, [column.name for column in dataset.columns], outcomes)
    form = form or Form({"target": start.target, "model": name})
    evidence = earlier.error.evidence if earlier and earlier.error else {}
    dates = [column.name for column in dataset.columns if column.type == "date"]
    columns = []
    if is_marked:
        try:
            proposals = training.propose_columns(database, training_form.for_review(name, form))
            columns = training_form.column_choices(proposals, evidence, [*dates, dataset.id_column or ""])
        except InvalidError as error:
            refusal = error.detail
    html = view.html(
        "training.html",
        dataset=dataset,
        start=start,
        form=form,
        outcomes={value: (training_form.outcome_field(value), count) for value, count in outcomes.items()},
        columns=columns,
        later_choices=training_form.later_choices(form),
        dates={"": "No date", **dict(zip(dates, dates, strict=True))} if dates else {},
        algorithms=_ALGORITHM_CHOICES,
        kept=[
            each for each in ("params", "monotone", "special_codes") if earlier and earlier.request.get(each)
        ],
        has_stopped=bool(evidence),
        refusal=refusal,
    )
    return html, 422 if refusal else 200

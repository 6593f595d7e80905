"""Uploading a file, and seeing how it was read."""

import asyncio
import re
from pathlib import PurePath
from typing import BinaryIO

from fastapi import Request, Response

from app.core.training.outcomes import MAX_CLASSES
from app.errors import ConflictError, InvalidError, TooLargeError
from app.schemas.common import Name, PageQuery
from app.schemas.datasets import ImportOptions
from app.services.datasets import catalogue, imports
from app.services.jobs import queue
from app.services.keys import Caller
from app.store.database import Database
from app.web.context import Context, Db, Shared, Who
from app.web.pages import forms
from app.web.pages.addresses import DATASET, DATASETS
from app.web.pages.forms import Form
from app.web.pages.rendering import View, Viewing, redirect
from app.web.routing import ModelName as DatasetName
from app.web.routing import RoleRouter
from app.web.waiting import Wait, wait_for

analyst = RoleRouter("analyst", "Pages")
ROUTERS = (analyst,)

_ROWS_PER_PAGE, _FIRST_RECORDS = 50, 5
# After this long, the dataset's page shows the import's progress.
_WAIT = Wait(wait=5)


@analyst.get(DATASETS)
def show_datasets(view: Viewing, database: Db, cursor: Name | None = None) -> Response:
    return _list_page(view, database, Form(), cursor=cursor)


@analyst.post(DATASETS)
async def upload_file(request: Request, view: Viewing, shared: Shared, caller: Who) -> Response:
    database = shared.database
    async with forms.with_file(request, database.settings.max_upload_bytes) as (form, upload):
        refusal = None
        try:
            if not (upload and upload.filename):
                raise InvalidError("invalid_request", "Choose a file.")
            if not form.is_redraw:
                name = forms.read_name(form["name"] or _name_for(upload.filename))
                await _import(shared, name, upload.file, _options(form), caller)
                return redirect(view.link("datasets", name))
        except (InvalidError, ConflictError, TooLargeError) as error:
            refusal = error.detail
    return await asyncio.to_thread(_list_page, view, database, form, refusal)


@analyst.get(DATASET)
def show_dataset(name: DatasetName, view: Viewing, database: Db) -> Response:
    dataset = catalogue.get_dataset(database, name)
    first = PageQuery(limit=_FIRST_RECORDS)
    return view.page(
        "dataset.html",
        dataset=dataset,
        records=catalogue.list_records(database, name, first).items if dataset.status == "ready" else [],
        targets=[each.name for each in dataset.columns if 2 <= each.distinct <= MAX_CLASSES],
    )


async def _import(shared: Context, name: str, file: BinaryIO, options: ImportOptions, caller: Caller) -> None:
    """The same file under the same name is imported once, however often it is sent."""
    job_id, _ = await asyncio.to_thread(imports.start_import, shared.database, name, file, options, caller)
    job = await wait_for(shared, job_id, _WAIT)
    if job.error:
        await asyncio.to_thread(catalogue.drop_failed_import, shared.database, name)
    queue.raise_if_failed(job)


def _name_for(file_name: str) -> str:
    return "-".join(re.findall(r"[A-Za-z0-9_]+", PurePath(file_name).stem))[:100] or "loans"


def _options(form: Form) -> ImportOptions:
    given: dict[str, object] = {name: form[name] for name in ImportOptions.model_fields if form[name]}
    return forms.validated(ImportOptions, **given | {name: form.lines(name) for name in ("type", "missing")})


def _list_page(
    view: View, database: Database, form: Form, refusal: str | None = None, cursor: str | None = None
) -> Response:
    return view.page(
        "datasets.html",
        422 if refusal else 200,
        datasets=catalogue.list_datasets(database, PageQuery(limit=_ROWS_PER_PAGE, cursor=cursor)),
        max_bytes=database.settings.max_upload_bytes,
        form=form,
        refusal=refusal,
    )

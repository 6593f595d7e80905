"""Datasets and their records."""

import asyncio
import csv
import io
from typing import Annotated, Any

from fastapi import Query, Request, Response

from app.demo import loan_book
from app.schemas.common import Page
from app.schemas.datasets import CollectRequest, Dataset, FileOptions, ImportOptions, Record
from app.services.datasets import catalogue, from_log, imports
from app.services.erasure import erasing
from app.web import bodies
from app.web.context import Context, Db, Shared, Who
from app.web.routing import ModelName, Paging, RoleRouter, id_like, name_like
from app.web.waiting import Wait, conclude, unfinished, wait_for

analyst, admin = RoleRouter("analyst", "Datasets"), RoleRouter("admin", "Datasets")
ROUTERS = (analyst, admin)

DatasetName = Annotated[str, name_like("my-loans")]

_EXAMPLE_LOANS = 30


def _loans_body(count: int, seed: int) -> dict[str, Any]:
    """For `openapi_extra`, with some synthetic loans as the example."""
    loans, table = list(loan_book.loans(count, seed=seed)), io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([loans[0], *(loan.values() for loan in loans)])
    body = bodies.file_body({})
    body["requestBody"]["content"]["text/csv"]["example"] = table.getvalue()
    return body


class ImportQuery(Wait, ImportOptions):
    pass


class AppendQuery(Wait, FileOptions):
    pass


@analyst.put(
    "/v1/datasets/{name}",
    summary="Upload a dataset",
    status_code=201,
    responses={
        200: {"model": Dataset, "description": "It already holds this content."},
        **unfinished(Dataset),
    },
    openapi_extra=_loans_body(_EXAMPLE_LOANS, seed=0),
)
async def upload_dataset(
    name: DatasetName,
    query: Annotated[ImportQuery, Query()],
    request: Request,
    response: Response,
    shared: Shared,
    caller: Who,
) -> Dataset:
    """The body is the file: `curl -T loans.csv`. An import appears whole or not at all."""
    async with bodies.spooled(request, shared.database.settings.max_upload_bytes) as file:
        job_id, is_new = await asyncio.to_thread(
            imports.start_import, shared.database, name, file, query, caller
        )
    return await _await_dataset(shared, name, job_id, query, request, response, 201 if is_new else 200)


@analyst.get("/v1/datasets", summary="List datasets")
def list_datasets(paging: Paging, database: Db) -> Page[Dataset]:
    return catalogue.list_datasets(database, paging)


@analyst.get("/v1/datasets/{name}", summary="Get a dataset")
def get_dataset(name: DatasetName, database: Db) -> Dataset:
    return catalogue.get_dataset(database, name)


@analyst.get("/v1/datasets/{name}/records", summary="List a dataset's records")
def list_records(name: DatasetName, paging: Paging, database: Db) -> Page[Record]:
    return catalogue.list_records(database, name, paging)


@analyst.post(
    "/v1/datasets/{name}/records",
    summary="Append records",
    status_code=201,
    responses=unfinished(Dataset),
    openapi_extra=_loans_body(1, seed=1),
)
async def append_records(
    name: DatasetName,
    query: Annotated[AppendQuery, Query()],
    request: Request,
    response: Response,
    shared: Shared,
    caller: Who,
) -> Dataset:
    """All of the file is added or none. With a 202, the `Location` is that of the job."""
    async with bodies.spooled(request, shared.database.settings.max_upload_bytes) as file:
        job_id = await asyncio.to_thread(imports.start_append, shared.database, name, file, query, caller)
    job = await wait_for(shared, job_id, query)
    conclude(request, response, job, f"/v1/jobs/{job_id}")
    dataset = await asyncio.to_thread(catalogue.get_dataset, shared.database, name)
    return dataset.model_copy(update={"status": job.status, "progress": job.progress})


@analyst.post(
    "/v1/models/{name}/datasets",
    summary="Make a dataset of logged applicants with outcomes",
    status_code=201,
    responses=unfinished(Dataset),
)
async def collect_dataset(
    name: ModelName,
    body: CollectRequest,
    query: Annotated[Wait, Query()],
    request: Request,
    response: Response,
    shared: Shared,
    caller: Who,
) -> Dataset:
    job_id = await asyncio.to_thread(from_log.start_dataset_from_log, shared.database, name, body, caller)
    return await _await_dataset(shared, body.name, job_id, query, request, response, 201)


@admin.delete("/v1/datasets/{name}", summary="Delete a dataset", status_code=204)
async def delete_dataset(name: Annotated[str, name_like("loans-with-outcomes")], shared: Shared) -> None:
    """Refused while a version rests on it. It leaves as little behind as an erasure does."""
    await shared.offload.to_the_end(
        erasing.delete_thoroughly, shared.database, catalogue.delete_dataset, name
    )


@admin.delete("/v1/datasets/{name}/records/{record_id:path}", summary="Erase a record", status_code=204)
async def erase_record(
    name: DatasetName, record_id: Annotated[str, id_like("1")], shared: Shared, caller: Who
) -> None:
    """Removes it from the dataset, from datasets made out of it, and from the versions trained on those."""
    await shared.offload.to_the_end(erasing.erase_record, shared.database, name, record_id, caller)


async def _await_dataset(
    shared: Context, name: str, job_id: int, wait: Wait, request: Request, response: Response, done: int
) -> Dataset:
    job = await wait_for(shared, job_id, wait)
    if job.error:
        await asyncio.to_thread(catalogue.drop_failed_import, shared.database, name)
    conclude(request, response, job, f"/v1/datasets/{name}", done)
    return await asyncio.to_thread(catalogue.get_dataset, shared.database, name)

"""The prediction log and the outcomes that go with it."""

from contextlib import ExitStack
from typing import Annotated

from fastapi import Query, Request, Response

from app.schemas.common import Page
from app.schemas.datasets import FileOptions
from app.schemas.predictions import LogExport, LoggedPrediction, LogSearch, OutcomeReceipt, Replay
from app.services.erasure import erasing
from app.services.predictions import outcomes, queries, replays
from app.web import bodies
from app.web.context import Db, Shared, Who
from app.web.problems import documented
from app.web.routing import ModelName, id_like, router_for

scorer, analyst, admin = ROUTERS = tuple(router_for(role, "Log") for role in ("scorer", "analyst", "admin"))

_EXPORT_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}


@scorer.get("/v1/predictions/{prediction_id}", summary="Get a prediction")
def get_prediction(prediction_id: str, database: Db, caller: Who) -> LoggedPrediction:
    """A scorer sees only its own."""
    return queries.get_prediction(database, prediction_id, caller)


@scorer.get("/v1/models/{name}/predictions", summary="Search the log")
def search_predictions(
    name: ModelName, query: Annotated[LogSearch, Query()], database: Db, caller: Who
) -> Page[LoggedPrediction]:
    """Newest first. A scorer sees only its own."""
    return queries.search(database, name, query, caller)


@scorer.post(
    "/v1/models/{name}/outcomes",
    summary="Report or correct outcomes",
    openapi_extra=bodies.file_body({"application_id": "A-1001", "outcome": "repaid"}),
)
async def report_outcomes(
    name: ModelName, options: Annotated[FileOptions, Query()], request: Request, shared: Shared, caller: Who
) -> OutcomeReceipt:
    """Rows of `application_id` and `outcome`. A value that is neither good nor bad is pending."""
    async with bodies.spooled(request, shared.database.settings.max_upload_bytes) as file:
        return await shared.offload(outcomes.report, shared.database, name, file, options, caller)


@analyst.get(
    "/v1/models/{name}/predictions/export",
    summary="Export the log",
    response_class=Response,
    responses={200: {"content": {media: {} for media in _EXPORT_TYPES.values()}}},
)
async def export_predictions(
    name: ModelName, query: Annotated[LogExport, Query()], shared: Shared
) -> Response:
    """Oldest first, as JSON Lines or CSV."""
    with ExitStack() as on_failure:
        output = on_failure.enter_context(bodies.scratch_file())
        preamble = await shared.offload(queries.export, shared.database, name, query, output)
        on_failure.pop_all()
    return bodies.file_response(
        preamble, output, _EXPORT_TYPES[query.format], f"{name}-predictions.{query.format}"
    )


@analyst.post(
    "/v1/predictions/{prediction_id}/replay", summary="Replay a prediction", responses=documented(410)
)
def replay_prediction(prediction_id: str, shared: Shared, caller: Who) -> Replay:
    """Scores the stored applicant with the version and policy of the time. Nothing is stored."""
    return replays.replay(shared.database, shared.scoring.cache, prediction_id, caller)


@admin.delete(
    "/v1/predictions/{prediction_id}", summary="Erase a prediction's personal data", status_code=204
)
async def erase_prediction(prediction_id: str, shared: Shared, caller: Who) -> None:
    await shared.offload.to_the_end(erasing.erase_prediction, shared.database, prediction_id, caller)


@admin.delete(
    "/v1/models/{name}/applications/{application_id:path}", summary="Erase an application", status_code=204
)
async def erase_application(
    name: ModelName, application_id: Annotated[str, id_like("A-1001")], shared: Shared, caller: Who
) -> None:
    """From the log, from datasets made out of the log, and from k-NN versions trained on those."""
    await shared.offload.to_the_end(erasing.erase_application, shared.database, name, application_id, caller)

"""The prediction log and the outcomes that go with it."""

from contextlib import ExitStack
from typing import Annotated

from fastapi import Depends, Query, Request, Response

from app.runtime.scratch import scratch_file
from app.schemas.datasets import FileOptions
from app.schemas.predictions import LogExport, LoggedPrediction, LogPage, LogSearch, OutcomeReceipt, Replay
from app.schemas.reviews import CounterOffers, Review, ReviewRequest
from app.services.erasure import erasing
from app.services.predictions import counter_offers, outcomes, queries, replays, reviews
from app.web import bodies
from app.web.context import Db, Shared, Who
from app.web.problems import documented
from app.web.routing import ModelName, RoleRouter, id_like, refuse_options

scorer, analyst, admin = (RoleRouter(role, "Log") for role in ("scorer", "analyst", "admin"))
underwriter = RoleRouter("underwriter", "Log")
ROUTERS = (scorer, underwriter, analyst, admin)

_EXPORT_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}


@scorer.get("/v1/predictions/{prediction_id}", summary="Get a prediction")
def get_prediction(prediction_id: str, database: Db, caller: Who) -> LoggedPrediction:
    """A scorer sees only its own."""
    return queries.get_prediction(database, prediction_id, caller)


@scorer.get("/v1/models/{name}/predictions", summary="Search the log")
def search_predictions(
    name: ModelName, query: Annotated[LogSearch, Query()], database: Db, caller: Who
) -> LogPage:
    """Newest first, unless `open` or `reviewed_since` is given. A scorer sees only its own."""
    return queries.search(database, name, query, caller)


@scorer.get(
    "/v1/predictions/{prediction_id}/alternatives", summary="Get counter-offers", responses=documented(410)
)
def get_alternatives(prediction_id: str, shared: Shared, caller: Who) -> CounterOffers:
    """For each `adjustable` field, the nearest round value that would be approved. Nothing is stored."""
    return counter_offers.counter_offers(shared.database, shared.scoring.cache, prediction_id, caller)


@underwriter.post(
    "/v1/predictions/{prediction_id}/reviews",
    summary="Close a referral, or override a decision",
    status_code=201,
    dependencies=[Depends(refuse_options)],
    responses=documented(410),
)
def add_review(prediction_id: str, body: ReviewRequest, database: Db, caller: Who) -> Review:
    """Safe to retry. A case that has a review already is a 409, unless `supersedes` names that review."""
    return reviews.add(database, prediction_id, body, caller)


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
        output = on_failure.enter_context(scratch_file())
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

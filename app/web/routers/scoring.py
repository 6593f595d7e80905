"""Scoring. The middleware calls the `direct` routes itself, so they parse their own parameters."""

import asyncio
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import orjson
from fastapi import Query, Request, Response
from msgspec import Raw
from pydantic import ValidationError

from app.core.serving.binding import ApplicantError
from app.demo import EXAMPLE_APPLICANT
from app.errors import InvalidError
from app.schemas.answers import Batch, Prediction
from app.schemas.common import NAME_PATTERN, invalid_request
from app.schemas.scoring import (
    BatchOptions,
    PredictionRequest,
    ScoringOptions,
    VersionChoice,
)
from app.schemas.structs import to_json
from app.services import idempotency
from app.services.datasets import uploads
from app.services.idempotency import IdempotencyKey
from app.services.scoring import batches
from app.services.scoring.applicants import applicant_error, read_application_id
from app.services.scoring.entrance import ScoringRequest
from app.services.scoring.input_schema import input_schema
from app.web import bodies
from app.web.context import Context, Shared, Who
from app.web.problems import documented
from app.web.routing import ModelName, RoleRouter, json_body, parse_query, query_parameters

direct = RoleRouter("scorer", "Scoring")
scorer = RoleRouter("scorer", "Scoring")
ROUTERS = (direct, scorer)

_SHARED_PARAMETERS = [
    {
        "name": "name",
        "in": "path",
        "required": True,
        "schema": {"type": "string", "pattern": NAME_PATTERN},
        "example": "credit",
    },
    {
        "name": "Idempotency-Key",
        "in": "header",
        "description": "A retry with the same key gets the first answer, and nothing more is stored.",
        "schema": {"type": "string", "minLength": 1, "maxLength": idempotency.MAX_KEY_LENGTH},
    },
]


class _Envelope(msgspec.Struct, forbid_unknown_fields=True):
    """A PredictionRequest whose applicant is left for the model's own reader."""

    applicant: Raw
    application_id: str | int | None = None


_ENVELOPE = msgspec.json.Decoder(_Envelope)


@direct.post(
    "/v1/models/{name}/predictions",
    summary="Score an applicant",
    response_model=Prediction,
    responses=documented(410),
    openapi_extra={
        "parameters": [*_SHARED_PARAMETERS, *query_parameters(ScoringOptions)],
        **json_body(PredictionRequest, {"application_id": "A-1001", "applicant": EXAMPLE_APPLICANT}),
    },
)
async def predict(request: Request) -> Response:
    """Answers only once the prediction is durably stored."""
    scope = request.scope
    name, (options, option_values) = scope["path_params"]["name"], _single_options(scope["query_string"])
    body = await bodies.read_body(request)
    application_id, applicant = _unwrap(body)
    key = idempotency_key(request, name, option_values, lambda: _canonical(body))
    asked = ScoringRequest(scope["user"], name, options, key)
    return bodies.ReadyJson(
        to_json(await scope["context"].scoring.score_one(asked, application_id, applicant))
    )


@direct.post(
    "/v1/models/{name}/predictions/batch",
    summary="Score a file of applicants",
    response_model=Batch,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}, **documented(410)},
    openapi_extra={
        "parameters": [*_SHARED_PARAMETERS, *query_parameters(BatchOptions)],
        **bodies.file_body({"application_id": "A-1002", **EXAMPLE_APPLICANT}),
    },
)
async def predict_batch(request: Request) -> Response:
    """Answers in input order, as CSV for `Accept: text/csv`. A row that cannot be scored fails alone."""
    context: Context = request.scope["context"]
    name, options = request.path_params["name"], parse_query(BatchOptions, request.scope["query_string"])
    as_csv = bodies.prefers_csv(request)
    await context.scoring.scorer(request.user, name, options)  # fail before a long upload, not after
    async with bodies.spooled(request, context.database.settings.max_upload_bytes) as file:
        digest = (
            await asyncio.to_thread(uploads.digest, file) if "idempotency-key" in request.headers else None
        )
        key = idempotency_key(request, name, options.model_dump(), lambda: digest)
        asked = ScoringRequest(request.user, name, options, key)
        preamble, output = await batches.score_upload(context.scoring, context.offload, asked, file, as_csv)
    return bodies.file_response(preamble, output, "text/csv" if as_csv else "application/json")


@scorer.get("/v1/models/{name}/schema", summary="Get the applicant's JSON Schema")
async def get_schema(
    name: ModelName, choice: Annotated[VersionChoice, Query()], shared: Shared, caller: Who
) -> dict[str, Any]:
    return input_schema(await shared.scoring.scorer(caller, name, choice))


def idempotency_key(
    request: Request, model: str, options: dict[str, Any], content: Callable[[], object]
) -> IdempotencyKey | None:
    """`content` gives what tells this body from another. It is called only if there is a key."""
    if (header := request.scope["header"].get(b"idempotency-key")) is None:
        return None
    return idempotency.key_for(request.scope["user"], header.decode("latin-1"), model, options, content())


@lru_cache(maxsize=64)
def _single_options(query_string: bytes) -> tuple[ScoringOptions, dict[str, Any]]:
    """The options, and their values for an idempotency key. Callers send the same few again and again."""
    options = parse_query(ScoringOptions, query_string)
    return options, options.model_dump()


def _unwrap(body: bytes) -> tuple[str | None, Raw | dict[str, object]]:
    sent: _Envelope | PredictionRequest
    try:
        sent = _ENVELOPE.decode(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        # Pydantic is asked only when there is a fault to put into words.
        try:
            sent = PredictionRequest.model_validate(bodies.parse_json(body), strict=True)
        except ValidationError as error:
            raise invalid_request(error) from None
    try:
        return read_application_id(sent.application_id), sent.applicant
    except ApplicantError as error:
        raise applicant_error(error) from None


def _canonical(body: bytes) -> bytes:
    try:
        return orjson.dumps(bodies.parse_json(body), option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:
        raise InvalidError("invalid_request", "The body nests too deeply.") from None

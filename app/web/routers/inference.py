"""The Open Inference Protocol (V2), over the same keys, scoring path and log."""

from importlib.metadata import version as installed_version
from typing import Annotated, Any

from fastapi import Depends, Query, Request

from app.demo import EXAMPLE_APPLICANT
from app.errors import InvalidError
from app.schemas.inference import (
    InferenceError,
    InferenceRequest,
    InferenceResponse,
    ModelMetadata,
    ServerMetadata,
)
from app.schemas.scoring import ScoringOptions, VersionChoice
from app.services import health
from app.services.keys import Caller
from app.services.scoring import tensors
from app.services.scoring.entrance import ScoringRequest
from app.web import bodies
from app.web.context import Context, Shared, Who
from app.web.routers.scoring import idempotency_key
from app.web.routing import ModelName, Number, RoleRouter, json_body, refuse_options

_ERROR = {"model": InferenceError, "description": "The protocol's own error format."}
scorer, analyst = ROUTERS = tuple(
    RoleRouter(role, "Open Inference Protocol", {"4XX": _ERROR, 503: _ERROR})
    for role in ("scorer", "analyst")
)

_MAX_BODY_BYTES = 4 * 2**20
_MODEL, _VERSION = "/v2/models/{name}", "/v2/models/{name}/versions/{version}"
_EXAMPLE = [
    {"name": name, "shape": [1], "datatype": "BYTES" if isinstance(value, str) else "FP64", "data": [value]}
    for name, value in EXAMPLE_APPLICANT.items()
]
_BODY = json_body(InferenceRequest, {"inputs": _EXAMPLE})

Choice = Annotated[VersionChoice, Query()]


@scorer.get("/v2", summary="Get the server's metadata")
async def get_server_metadata() -> ServerMetadata:
    return ServerMetadata(name="loanleaf", version=installed_version("loanleaf"), extensions=[])


@scorer.get("/v2/health/live", summary="Check that the server is live")
async def check_server_live() -> dict[str, bool]:
    return {"live": True}


@scorer.get("/v2/health/ready", summary="Check that the server is ready")
def check_server_ready(shared: Shared) -> dict[str, bool]:
    health.check_ready(shared.scoring)
    return {"ready": True}


@scorer.get(_MODEL, summary="Get a model's tensors")
async def get_model_metadata(name: ModelName, choice: Choice, shared: Shared, caller: Who) -> ModelMetadata:
    return tensors.metadata(await shared.scoring.scorer(caller, name, choice))


@analyst.get(_VERSION, summary="Get a version's tensors")
async def get_version_metadata(
    name: ModelName, version: Number, shared: Shared, caller: Who
) -> ModelMetadata:
    return await get_model_metadata(name, VersionChoice(version=version), shared, caller)


@scorer.get(f"{_MODEL}/ready", summary="Check that a model is ready")
async def check_model_ready(name: ModelName, choice: Choice, shared: Shared, caller: Who) -> dict[str, Any]:
    await shared.scoring.scorer(caller, name, choice)
    return {"name": name, "ready": True}


@analyst.get(f"{_VERSION}/ready", summary="Check that a version is ready")
async def check_version_ready(
    name: ModelName, version: Number, shared: Shared, caller: Who
) -> dict[str, Any]:
    return await check_model_ready(name, VersionChoice(version=version), shared, caller)


@scorer.post(
    f"{_MODEL}/infer", summary="Score tensors", openapi_extra=_BODY, response_model_exclude_none=True
)
async def infer(
    name: ModelName, choice: Choice, request: Request, shared: Shared, caller: Who
) -> InferenceResponse:
    """One tensor for each feature, of shape `[n]` or `[n, 1]`, and optionally one named `application_id`."""
    return await _infer(shared, caller, name, ScoringOptions(**choice.model_dump()), request)


@analyst.post(
    f"{_VERSION}/infer",
    summary="Score tensors with a version",
    dependencies=[Depends(refuse_options)],
    openapi_extra=_BODY,
    response_model_exclude_none=True,
)
async def infer_with_version(
    name: ModelName, version: Number, request: Request, shared: Shared, caller: Who
) -> InferenceResponse:
    return await _infer(shared, caller, name, ScoringOptions(version=version), request)


async def _infer(
    context: Context, caller: Caller, name: str, options: ScoringOptions, request: Request
) -> InferenceResponse:
    if "inference-header-content-length" in request.headers:
        raise InvalidError("binary_tensors", "Send JSON tensors; with tritonclient, pass binary_data=False.")
    # A large body waits for its turn on disk, and a slow sender holds no place meanwhile.
    async with bodies.spooled(request, _MAX_BODY_BYTES) as file, context.scoring.batch_limiter:
        body = file.read()
        key = idempotency_key(request, name, options.model_dump(), lambda: body)
        return await tensors.infer(context.scoring, ScoringRequest(caller, name, options, key), body)

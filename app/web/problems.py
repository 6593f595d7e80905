"""The one mapping from errors to HTTP."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Scope

from app import errors, logs
from app.errors import LoanleafError
from app.schemas.common import Problem, invalid_request

MEDIA_TYPE = "application/problem+json"


class TooSlowError(LoanleafError):
    """The request did not arrive in time."""


class UnsupportedEncodingError(LoanleafError):
    """The body is compressed in a way that we do not undo."""


_STATUS: dict[type[Exception], int] = {
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    TooSlowError: 408,
    errors.ConflictError: 409,
    errors.GoneError: 410,
    errors.TooLargeError: 413,
    UnsupportedEncodingError: 415,
    errors.InvalidError: 422,
    errors.UnavailableError: 503,
}
_MEANING = {
    401: "No valid key.",
    403: "The key's role does not allow this.",
    404: "Nothing has that name or id.",
    408: "The request arrived too slowly.",
    409: "The present state forbids it.",
    410: "It has been erased.",
    413: "The input is past a limit.",
    415: "The `Content-Encoding` is not gzip.",
    422: "The input cannot be used.",
    503: "The database is unavailable or the service is overloaded. See `Retry-After`.",
}
_HEADERS: dict[int, Mapping[str, str]] = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    415: {"Accept-Encoding": "gzip"},
    503: {"Retry-After": "1"},
}


def describe(error: Exception, scope: Scope) -> tuple[int, LoanleafError, Mapping[str, str] | None]:
    """The status, what to tell the caller, and the headers. Faults of our own are logged."""
    if isinstance(error, RequestValidationError):
        error = invalid_request(error)
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        return (
            error.status_code,
            LoanleafError(code, f"{error.detail}. /docs lists the routes."),
            error.headers,
        )
    status = _STATUS.get(type(error), 500)
    if status == 500 or (status == 503 and error.__cause__):
        logs.failure("request_failed", error.__cause__ or error, request_id=scope["request_id"])
    if not isinstance(error, LoanleafError):
        error = LoanleafError(
            "internal_error", "Something went wrong. The log has it under this request's id."
        )
    return status, error, _HEADERS.get(status)


def as_problem(error: Exception, scope: Scope) -> Response:
    status, told, headers = describe(error, scope)
    head = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    body = orjson.dumps(head | told.as_data() | {"request_id": scope["request_id"]})
    return Response(body, status, headers, MEDIA_TYPE)


def as_inference_error(error: Exception, scope: Scope) -> Response:
    """The Open Inference Protocol has a format of its own, and 400 for bad input."""
    status, told, headers = describe(error, scope)
    return Response(
        orjson.dumps({"error": told.detail}), 400 if status == 422 else status, headers, "application/json"
    )


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": f"#/components/schemas/{Problem.__name__}"}}}
    return {status: {"description": _MEANING[status], "content": content} for status in statuses}

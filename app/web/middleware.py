"""A request to the app passes here first, and its key is checked before any of its body is read."""

import re
import time
from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from app.errors import InvalidError, UnauthorizedError
from app.runtime import limiter
from app.runtime.ttl_cache import TtlCache
from app.services import keys
from app.services.keys import Caller
from app.web import offload, pages, problems
from app.web.bodies import MAX_JSON_BYTES
from app.web.context import Context
from app.web.routing import RoleRouter
from app.web.telemetry import request_id_for

# Every other path needs a key, so a new route is closed until it is named here.
_OPEN = re.compile(rf"/(healthz|readyz|docs|openapi\.json|(docs-)?static/.*)?|{pages.SIGN_IN}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"})
_CLIENT_LEFT = 499


def error_response(error: Exception, scope: Scope) -> Response:
    path = own_path(scope)
    if pages.is_page(path):
        return pages.error_page(error, scope)
    is_inference = path == "/v2" or path.startswith("/v2/")
    return (problems.as_inference_error if is_inference else problems.as_problem)(error, scope)


class Middleware:
    """Checks keys, tags and logs requests, and turns errors into answers.

    It calls the routes of `direct` itself, after their router's own role check. They take only the request,
    and FastAPI's routing and dependencies would cost more than a score.
    """

    def __init__(self, app: FastAPI, context: Context, direct: RoleRouter) -> None:
        self._app = app
        self._context = context
        self._direct = [route for route in direct.routes if isinstance(route, APIRoute)]
        self._admit = direct.admit
        self._keys = TtlCache(partial(keys.authenticate, context.database))
        self._sessions = TtlCache(partial(keys.resume_session, context.database))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 0
        headers = scope["header"] = dict(scope["headers"])
        request_id = request_id_for(headers.get(b"x-request-id"))
        scope["request_id"], scope["context"] = request_id.decode(), self._context
        scope["content_length"] = int(headers.get(b"content-length", 0))

        def tag(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"].append((b"x-request-id", request_id))
                if (status >= 300 or "user" not in scope) and _may_stop_sending(scope, headers):
                    message["headers"].append((b"connection", b"close"))
            return send(message)

        offload.request_channel.set(receive)
        try:
            await self._serve(scope, receive, tag, headers)
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except Exception as error:
            if not status:
                await error_response(error, scope)(scope, receive, tag)
        self._context.journal.note_request(
            scope["request_id"],
            scope["user"].name if "user" in scope else None,
            scope["method"] if scope["method"] in _METHODS else "other",
            scope["route"].path if "route" in scope else "none",
            status,
            started,
        )

    async def _serve(
        self,
        scope: Scope,
        receive: Receive,
        send: Callable[[Message], Awaitable[None]],
        headers: dict[bytes, bytes],
    ) -> None:
        path = own_path(scope)
        # It is called again wherever a request may have waited, as the key may have been revoked meanwhile.
        check_key = scope["check_key"] = self._key_check(scope, path, headers)
        limiter.admission_check.set(check_key)
        if caller := await check_key():
            scope["user"] = caller
        if "\0" in path or b"%00" in scope["query_string"]:
            raise InvalidError("invalid_request", "A URL cannot hold the NUL character.")
        if scope["method"] == "POST":
            for route in self._direct:
                if match := route.path_regex.match(path):
                    scope["route"], scope["path_params"] = route, match.groupdict()
                    await self._admit(request := Request(scope, receive))
                    response = await route.endpoint(request)
                    await response(scope, receive, send)
                    return
        await self._app(scope, receive, send)

    def _key_check(
        self, scope: Scope, path: str, headers: dict[bytes, bytes]
    ) -> Callable[[], Awaitable[Caller | None]]:
        """A call that gives the request's caller, or raises if its key or session is no longer good."""
        if _OPEN.fullmatch(path):
            return _nobody
        if secret := _bearer(headers.get(b"authorization", b"")):
            return partial(self._keys.get, secret)
        # The API never takes the cookie, so no other site can make a browser call it.
        if pages.is_page(path) and (token := Request(scope).cookies.get(pages.SESSION_COOKIE)):
            return partial(self._sessions.get, token)
        raise UnauthorizedError("key_needed", "Send an API key in the header `Authorization: Bearer KEY`.")


async def _nobody() -> None:
    """The check of a path that needs no key."""


def _bearer(authorization: bytes) -> str:
    scheme, _, secret = authorization.partition(b" ")
    return secret.strip().decode(errors="replace") if scheme.lower() == b"bearer" else ""


def _may_stop_sending(scope: Scope, headers: dict[bytes, bytes]) -> bool:
    """Whether a refused client may leave its body unfinished, so that the connection cannot be used again."""
    return scope["content_length"] > MAX_JSON_BYTES or b"transfer-encoding" in headers or b"expect" in headers


def own_path(scope: Scope) -> str:
    path: str = scope["path"]
    return path.removeprefix(scope["root_path"])

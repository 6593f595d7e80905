"""Signing in and out, and what a person sees when a page cannot be shown."""

import asyncio
import secrets
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.types import Scope

from app.errors import UnauthorizedError
from app.services import keys
from app.web import problems
from app.web.context import Db
from app.web.pages import forms
from app.web.pages.addresses import PREFIX, SIGN_IN, SIGN_OUT, destination, with_query
from app.web.pages.forms import SESSION_COOKIE
from app.web.pages.rendering import View, Viewing, redirect

router = APIRouter()
ROUTERS = (router,)

# Stands in for the session, so that the sign-in form too has a token.
_VISITOR_COOKIE = "loanleaf_visitor"


@router.get("/")
async def go_to_pages(view: Viewing) -> Response:
    return redirect(view.link())


@router.get(SIGN_IN)
def show_sign_in(request: Request, next: str = PREFIX) -> Response:
    return _sign_in_page(request, next)


@router.post(SIGN_IN)
async def sign_in(request: Request, view: Viewing, database: Db) -> Response:
    form = await forms.read_form(request, _VISITOR_COOKIE)
    wanted = form.get("next", PREFIX)
    try:
        token = await asyncio.to_thread(keys.open_session, database, form.get("key", "").strip())
    except UnauthorizedError as error:
        return await asyncio.to_thread(_sign_in_page, request, wanted, error.detail)
    response = redirect(view.root + destination(wanted))
    response.set_cookie(SESSION_COOKIE, token, **_cookie_terms(request))
    return response


@router.post(SIGN_OUT)
async def sign_out(request: Request, view: Viewing, database: Db) -> Response:
    await forms.read_form(request, SESSION_COOKIE)
    await asyncio.to_thread(keys.close_session, database, request.cookies.get(SESSION_COOKIE, ""))
    response = redirect(view.root + SIGN_IN)
    response.delete_cookie(SESSION_COOKIE, **_cookie_terms(request))
    return response


def error_page(error: Exception, scope: Scope) -> Response:
    request = Request(scope)
    view = View.of(request)
    status, told, headers = problems.describe(error, scope)
    if status == HTTPStatus.UNAUTHORIZED and "authorization" not in request.headers:
        path, query = scope["path"].removeprefix(view.root), scope["query_string"].decode("latin-1")
        wanted = destination(f"{path}?{query}" if query else path)
        return redirect(with_query(view.root + SIGN_IN, next=None if wanted == PREFIX else wanted))
    response = view.page(
        "error.html", status, title=HTTPStatus(status).phrase, error=told, request_id=scope["request_id"]
    )
    response.headers.update(headers or {})
    return response


def _sign_in_page(request: Request, wanted: str, refusal: str | None = None) -> Response:
    visitor = request.cookies.get(_VISITOR_COOKIE)
    secret = visitor or secrets.token_urlsafe(32)
    view = View(request.scope["root_path"], None, forms.token_for(secret))
    response = view.page("sign_in.html", 403 if refusal else 200, next=destination(wanted), refusal=refusal)
    if not visitor:
        response.set_cookie(_VISITOR_COOKIE, secret, **_cookie_terms(request))
    return response


def _cookie_terms(request: Request) -> dict[str, Any]:
    # TLS ends at a proxy. Should that not say so, the browser's Origin does.
    schemes = (request.headers.get(name, "") for name in ("x-forwarded-proto", "origin"))
    return {
        "path": request.scope["root_path"] + PREFIX,
        "httponly": True,
        "samesite": "lax",
        "secure": any(scheme.startswith("https") for scheme in schemes),
    }

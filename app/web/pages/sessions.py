"""Signing in and out. A form that is sent after its session ended is held meanwhile, and never acted on."""

import asyncio
import secrets
from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Request, Response

from app.errors import UnauthorizedError
from app.services import keys
from app.web.context import Db
from app.web.pages import forms
from app.web.pages.addresses import PREFIX, SIGN_IN, SIGN_OUT, destination
from app.web.pages.forms import MAX_FORM_BYTES, MAX_SMALL_FORM_BYTES, SESSION_COOKIE, Form
from app.web.pages.rendering import View, Viewing, redirect

router = APIRouter()
ROUTERS = (router,)

# Stands in for the session, so that the sign-in form too has a token.
_VISITOR_COOKIE = "loanleaf_visitor"
# Keeps a held form's fields apart from the sign-in form's own.
_HELD = "held."


@router.get("/")
async def go_to_pages(view: Viewing) -> Response:
    return redirect(view.link())


@router.get(SIGN_IN)
def show_sign_in(request: Request, next: str = PREFIX, interrupted: bool = False) -> Response:
    return _sign_in_page(request, next, interrupted=interrupted)


@router.post(SIGN_IN)
async def sign_in(request: Request, view: Viewing, database: Db, resume: str | None = None) -> Response:
    """`resume` is the address of a form that found its session ended, and was passed on to here."""
    fields = await forms.read_fields(request, MAX_FORM_BYTES if resume else MAX_SMALL_FORM_BYTES)
    if resume and "key" not in fields and not forms.is_from_another_site(request):
        held = {name: text for name, text in fields.items() if name not in ("token", "redraw")}
        return await asyncio.to_thread(_sign_in_page, request, resume, held, interrupted=True)
    forms.check_token(request, fields, _VISITOR_COOKIE)
    form = Form(fields)
    wanted, held = destination(form["next"]), form.group(_HELD)
    try:
        token = await asyncio.to_thread(keys.open_session, database, form["key"])
    except UnauthorizedError as error:
        return await asyncio.to_thread(_sign_in_page, request, wanted, held, error.detail, bool(held))
    response = redirect(view.root + wanted)
    if held:
        signed_in = View(view.root, None, forms.token_for(token))
        response = await asyncio.to_thread(
            signed_in.page, "resume.html", address=view.root + wanted, held=held | forms.RESUMED
        )
    response.set_cookie(SESSION_COOKIE, token, **_cookie_terms(request))
    return response


@router.post(SIGN_OUT)
async def sign_out(request: Request, view: Viewing, database: Db) -> Response:
    forms.check_token(request, await forms.read_fields(request, MAX_SMALL_FORM_BYTES))
    await asyncio.to_thread(keys.close_session, database, request.cookies.get(SESSION_COOKIE, ""))
    response = redirect(view.root + SIGN_IN)
    response.delete_cookie(SESSION_COOKIE, **_cookie_terms(request))
    return response


def _sign_in_page(
    request: Request,
    wanted: str,
    held: Mapping[str, str] = {},
    refusal: str | None = None,
    interrupted: bool = False,
) -> Response:
    visitor = request.cookies.get(_VISITOR_COOKIE)
    secret = visitor or secrets.token_urlsafe(32)
    response = View(request.scope["root_path"], None, forms.token_for(secret)).page(
        "sign_in.html",
        403 if refusal or held else 200,
        next=destination(wanted),
        held={_HELD + name: text for name, text in held.items()},
        refusal=refusal,
        interrupted=interrupted,
    )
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

"""Reading what a browser sends, and refusing what another site made it send."""

import hmac
from typing import TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel
from starlette.requests import Request

from app.errors import ForbiddenError
from app.web import bodies
from app.web.routing import parse_query

M = TypeVar("M", bound=BaseModel)

SESSION_COOKIE = "loanleaf_session"
_SMALL_FORM_BYTES = 2**14


def token_for(cookie: str) -> str:
    """What a form must hold. Another site can make a browser send a cookie, but cannot read it."""
    return hmac.new(cookie.encode(), b"form", "sha256").hexdigest()


async def read_form(request: Request, cookie_name: str, limit: int = _SMALL_FORM_BYTES) -> dict[str, str]:
    body = await bodies.read_body(request, limit)
    form = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    if not _is_our_own(request, request.cookies.get(cookie_name), form.get("token", "")):
        raise ForbiddenError(
            "foreign_form", "This form has expired or came from another site. Open its page again."
        )
    return form


def read_query(model: type[M], request: Request) -> M:
    """A form sends its empty fields too, and they mean nothing."""
    pairs = request.scope["query_string"].split(b"&")
    return parse_query(model, b"&".join(pair for pair in pairs if pair.partition(b"=")[2]))


def _is_our_own(request: Request, cookie: str | None, token: str) -> bool:
    # A sibling subdomain could plant a cookie whose token it knows, but it cannot forge this header.
    if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        return False
    if not cookie:
        return "user" in request.scope  # by a key in a header, which no browser adds by itself
    return hmac.compare_digest(token.encode(), token_for(cookie).encode())

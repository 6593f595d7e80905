"""Reading what a browser sends, and refusing what another site made it send."""

import hashlib
import hmac
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, TypeVar
from urllib.parse import parse_qsl

from fastapi import Depends
from pydantic import BaseModel, ValidationError
from starlette.requests import Request

from app.errors import ForbiddenError
from app.schemas.common import invalid_request
from app.web import bodies
from app.web.routing import parse_query

M = TypeVar("M", bound=BaseModel)

SESSION_COOKIE = "loanleaf_session"
MAX_FORM_BYTES, MAX_SMALL_FORM_BYTES = 2**18, 2**14
# What a form holds when it comes back after its session ended.
RESUMED = {"redraw": "resumed"}


@dataclass(frozen=True)
class Form:
    """A form's fields, as they were typed. A page draws them again until the form has done its work."""

    fields: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def whole_number(self, name: str) -> int | None:
        text = self[name]
        return int(text) if text.isdecimal() and len(text) < 10 else None

    def group(self, prefix: str) -> dict[str, str]:
        """The fields whose names have this prefix, without it."""
        return {
            name.removeprefix(prefix): text for name, text in self.fields.items() if name.startswith(prefix)
        }

    @property
    def is_redraw(self) -> bool:
        """It was sent only to be shown again, as on switching alias, and must not act."""
        return "redraw" in self.fields

    @property
    def is_resumed(self) -> bool:
        return self["redraw"] == RESUMED["redraw"]

    @property
    def once(self) -> str:
        """A value that is made when the form is first drawn."""
        return self["once"] or secrets.token_urlsafe(16)

    def idempotency_key(self, *subject: object) -> str:
        """The same for a second click or a reload, and new for a form that was changed or drawn afresh."""
        content = {**self.fields, "once": self.once, "token": ""}
        return hashlib.sha256(repr((subject, sorted(content.items()))).encode()).hexdigest()


def token_for(cookie: str) -> str:
    """What a form must hold. Another site can make a browser send a cookie, but cannot read it."""
    return hmac.new(cookie.encode(), b"form", "sha256").hexdigest()


async def read_fields(request: Request, limit: int) -> dict[str, str]:
    """Unchecked: whoever acts on them must call `check_token` first."""
    body = await bodies.read_body(request, limit)
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def check_token(request: Request, fields: Mapping[str, str], cookie_name: str = SESSION_COOKIE) -> None:
    if is_from_another_site(request) or not _has_token(request, fields, cookie_name):
        raise ForbiddenError(
            "foreign_form",
            "This form has expired or came from another site, so nothing was done. Open its page again.",
        )


def is_from_another_site(request: Request) -> bool:
    # A sibling subdomain could plant a cookie whose token it knows, but it cannot forge this header.
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site")


async def _posted(request: Request) -> Form:
    fields = await read_fields(request, MAX_FORM_BYTES)
    is_ours = request.headers.get("sec-fetch-site") == "same-origin"
    if is_ours and not _has_token(request, fields, SESSION_COOKIE):  # a new session began in another tab
        return Form(fields | RESUMED)
    check_token(request, fields)
    return Form(fields)


Posted = Annotated[Form, Depends(_posted)]


def read_query(model: type[M], request: Request) -> M:
    """A form sends its empty fields too, and they mean nothing."""
    pairs = request.scope["query_string"].split(b"&")
    return parse_query(model, b"&".join(pair for pair in pairs if pair.partition(b"=")[2]))


def validated(model: type[M], **fields: object) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid_request(error) from None


def _has_token(request: Request, fields: Mapping[str, str], cookie_name: str) -> bool:
    if not (cookie := request.cookies.get(cookie_name)):
        return "user" in request.scope  # by a key in a header, which no browser adds by itself
    return hmac.compare_digest(fields.get("token", "").encode(), token_for(cookie).encode())

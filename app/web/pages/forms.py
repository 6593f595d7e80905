"""Reading what a browser sends, and refusing what another site made it send."""

import hashlib
import hmac
import re
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Annotated, TypeVar
from urllib.parse import parse_qsl

from fastapi import Depends
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from app.core.values import BadValueError
from app.errors import ForbiddenError, InvalidError, TooLargeError, UnavailableError
from app.schemas.common import Name, invalid_request
from app.web import bodies
from app.web.pages import typed_numbers
from app.web.routing import parse_query

M = TypeVar("M", bound=BaseModel)

SESSION_COOKIE = "loanleaf_session"
MAX_FORM_BYTES, MAX_SMALL_FORM_BYTES = 2**18, 2**14
_MAX_FIELDS_BESIDE_A_FILE = 20
# What a form holds when it comes back after its session ended.
RESUMED = {"redraw": "resumed"}


class _Named(BaseModel):
    name: Name


@dataclass(frozen=True)
class Form:
    """A form's fields, as they were typed. A page draws them again until the form has done its work."""

    fields: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def typed(self, name: str) -> str:
        """Of a field that is named after a column or a value, whose line breaks a browser rewrites."""
        return self.fields.get(name) or self.fields.get(re.sub(r"\r\n|\r|\n", "\r\n", name), "")

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self[name].splitlines() if line.strip()]

    def number(self, name: str, label: str) -> float | None:
        """None if it is empty. `label` names the field in an error."""
        return self._read(typed_numbers.read, name, label)

    def share(self, name: str, label: str) -> float | None:
        """From a percentage."""
        return self._read(typed_numbers.read_percent, name, label)

    def _read(self, read: Callable[[str], float], name: str, label: str) -> float | None:
        try:
            return read(self[name]) if self[name] else None
        except BadValueError as error:
            raise InvalidError("invalid_request", f"{label} {error}.") from None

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
    return _checked(request, await read_fields(request, MAX_FORM_BYTES))


Posted = Annotated[Form, Depends(_posted)]


@asynccontextmanager
async def with_file(request: Request, limit: int) -> AsyncIterator[tuple[Form, UploadFile | None]]:
    """A form that holds a file of up to `limit` bytes, which is gone when the block ends."""
    if is_from_another_site(request):
        check_token(request, {})  # before a long upload, not after
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        raise InvalidError("invalid_request", "Send the form with its file.")
    too_large = TooLargeError("body_too_large", f"The file is larger than the limit of {limit:,} bytes.")
    body = bodies.pieces(request, limit + MAX_SMALL_FORM_BYTES)
    try:
        parts = await MultiPartParser(
            request.headers,
            body,
            max_files=1,
            max_fields=_MAX_FIELDS_BESIDE_A_FILE,
            max_part_size=MAX_FORM_BYTES,
        ).parse()
    except MultiPartException as error:
        raise InvalidError("invalid_request", error.message) from None
    except TooLargeError:
        raise too_large from None
    except OSError as error:
        raise UnavailableError("disk_full", "There is no room for the upload. Retry shortly.") from error
    try:
        upload = next((part for part in parts.values() if isinstance(part, UploadFile)), None)
        if upload and (upload.size or 0) > limit:
            raise too_large
        yield _checked(request, {name: part for name, part in parts.items() if isinstance(part, str)}), upload
    finally:
        await parts.close()


def read_name(text: str) -> str:
    """Of a model, a dataset or an alias."""
    return validated(_Named, name=text).name


def read_query(model: type[M], request: Request) -> M:
    """A form sends its empty fields too, and they mean nothing."""
    pairs = request.scope["query_string"].split(b"&")
    return parse_query(model, b"&".join(pair for pair in pairs if pair.partition(b"=")[2]))


def validated(model: type[M], **fields: object) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid_request(error) from None


def _checked(request: Request, fields: dict[str, str]) -> Form:
    is_ours = request.headers.get("sec-fetch-site") == "same-origin"
    if is_ours and not _has_token(request, fields, SESSION_COOKIE):  # a new session began in another tab
        return Form(fields | RESUMED)
    check_token(request, fields)
    return Form(fields)


def _has_token(request: Request, fields: Mapping[str, str], cookie_name: str) -> bool:
    if not (cookie := request.cookies.get(cookie_name)):
        return "user" in request.scope  # by a key in a header, which no browser adds by itself
    return hmac.compare_digest(fields.get("token", "").encode(), token_for(cookie).encode())

"""Bodies in and out. Every body is read through here, within a limit."""

import io
import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any, BinaryIO

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse

from app.errors import InvalidError, TooLargeError, UnavailableError

MAX_JSON_BYTES = 2**20
_IN_MEMORY_BYTES = 2**20
_PIECE_BYTES = 2**18

_FILE = {"schema": {"type": "string", "format": "binary"}}


class ReadyJson(Response):
    """JSON that is already bytes."""

    media_type = "application/json"


def file_body(example: dict[str, Any]) -> dict[str, Any]:
    """For `openapi_extra`, with one record as the example."""
    table = f"{','.join(example)}\n{','.join(map(str, example.values()))}\n"
    description = (
        "CSV, TSV, Excel, a JSON array of flat objects or JSON Lines; gzipped or not. The kind is read from "
        "the content, whatever the Content-Type. Choose `application/octet-stream` to pick a file."
    )
    content = {
        "text/csv": {"schema": {"type": "string"}, "example": table},
        "application/octet-stream": _FILE,
    }
    return {"requestBody": {"required": True, "description": description, "content": content}}


async def read_body(request: Request, limit: int = MAX_JSON_BYTES) -> bytes:
    _check_announced(request, limit)
    body, more = await _receive(request, 0, limit)
    pieces, size = [body], len(body)
    while more:
        body, more = await _receive(request, size, limit)
        pieces.append(body)
        size += len(body)
    return b"".join(pieces)


def parse_json(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        detail = f"The body is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}."
        raise InvalidError("invalid_json", detail) from None


@asynccontextmanager
async def spooled(request: Request, limit: int) -> AsyncIterator[BinaryIO]:
    """The body as a BytesIO if it is small, otherwise as a temporary file that has no name."""
    _check_announced(request, limit)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidError(
            "invalid_request", "Send the file itself as the body (curl -T FILE), not as a form."
        )
    file: BinaryIO = io.BytesIO()
    try:
        more = True
        while more:
            piece, more = await _receive(request, file.tell(), limit)
            try:
                if isinstance(file, io.BytesIO) and file.tell() + len(piece) > _IN_MEMORY_BYTES:
                    piece = file.getvalue() + piece
                    file = scratch_file()
                file.write(piece)
                file.flush()
            except OSError as error:
                raise UnavailableError(
                    "disk_full", "There is no room for the upload. Retry shortly."
                ) from error
        file.seek(0)
        yield file
    finally:
        file.close()


def scratch_file() -> BinaryIO:
    return tempfile.TemporaryFile()


def file_response(preamble: bytes, file: BinaryIO, media_type: str, download: str | None = None) -> Response:
    """Sends the preamble and then the file, which it closes."""
    headers = {"Content-Disposition": f'attachment; filename="{download}"'} if download else {}
    if isinstance(file, io.BytesIO):
        return Response(preamble + file.getvalue(), headers=headers, media_type=media_type)

    def pieces() -> Iterator[bytes]:
        with file:
            yield preamble
            file.seek(0)
            yield from iter(lambda: file.read(_PIECE_BYTES), b"")

    headers["Content-Length"] = str(len(preamble) + os.fstat(file.fileno()).st_size)
    return StreamingResponse(pieces(), headers=headers, media_type=media_type)


def _check_announced(request: Request, limit: int) -> None:
    if request.scope["content_length"] > limit:
        raise _too_large(limit)


async def _receive(request: Request, so_far: int, limit: int) -> tuple[bytes, bool]:
    message = await request.receive()
    if message["type"] != "http.request":
        raise ClientDisconnect
    if so_far + len(body := message.get("body", b"")) > limit:
        raise _too_large(limit)
    return body, message.get("more_body", False)


def _too_large(limit: int) -> TooLargeError:
    return TooLargeError("body_too_large", f"The body is larger than this route's limit of {limit:,} bytes.")

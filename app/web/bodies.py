"""Bodies in and out. Every body is read through here, within a limit."""

import asyncio
import gzip
import io
import os
import re
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from typing import Any, BinaryIO

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse

from app.errors import InvalidError, TooLargeError, UnavailableError
from app.runtime.scratch import scratch_file
from app.web.problems import UnsupportedEncodingError

MAX_JSON_BYTES = 2**20
_IN_MEMORY_BYTES = 2**20
_PIECE_BYTES = 2**18

_WEIGHT = re.compile(r";\s*q\s*=\s*(\d*\.?\d+)")
_FILE = {"schema": {"type": "string", "format": "binary"}}


class ReadyJson(Response):
    """JSON that is already bytes."""

    media_type = "application/json"

    def __init__(self, content: bytes) -> None:
        # Every score is sent through here, and Starlette's general way costs as much as walking the tree.
        self.status_code, self.body, self.background = 200, content, None
        self.raw_headers = [(b"content-length", b"%d" % len(content)), (b"content-type", b"application/json")]


def file_body(example: dict[str, Any]) -> dict[str, Any]:
    """For `openapi_extra`, with one record as the example."""
    table = f"{','.join(example)}\n{','.join(map(str, example.values()))}\n"
    description = (
        "CSV, TSV, Excel, Parquet, a JSON array of flat objects or JSON Lines; packed or not. The kind is "
        "read from the content, whatever the Content-Type. Choose `application/octet-stream` to pick a file."
    )
    content = {
        "text/csv": {"schema": {"type": "string"}, "example": table},
        "application/octet-stream": _FILE,
    }
    return {"requestBody": {"required": True, "description": description, "content": content}}


async def read_body(request: Request, limit: int = MAX_JSON_BYTES) -> bytes:
    """The body in memory. Only a caller whose key is still good after its last byte gets it."""
    if b"content-encoding" in request.scope["header"]:
        async with _decoded(request, limit) as file:
            return file.read()
    first, more = await _receive(request, 0, limit)
    if not more:
        return first
    body = bytearray(first)
    while more:
        piece, more = await _receive(request, len(body), limit)
        body += piece
    return bytes(body)


def parse_json(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        detail = f"The body is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}."
        raise InvalidError("invalid_json", detail) from None


def spooled(request: Request, limit: int) -> AbstractAsyncContextManager[BinaryIO]:
    """As `read_body`, but gives a file: a BytesIO if the body is small, or else a nameless one on disk."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidError(
            "invalid_request", "Send the file itself as the body (curl -T FILE), not as a form."
        )
    return _decoded(request, limit)


async def pieces(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    """The body as it arrives. The key is checked again at its end, so act on none of it before then."""
    size, more = 0, True
    while more:
        piece, more = await _receive(request, size, limit)
        size += len(piece)
        yield piece


def file_response(preamble: bytes, file: BinaryIO, media_type: str, download: str | None = None) -> Response:
    """Sends the preamble and then the file, which it closes."""
    headers = {"Content-Disposition": f'attachment; filename="{download}"'} if download else {}
    if isinstance(file, io.BytesIO):
        return Response(preamble + file.getvalue(), headers=headers, media_type=media_type)

    def content() -> Iterator[bytes]:
        with file:
            yield preamble
            file.seek(0)
            yield from iter(lambda: file.read(_PIECE_BYTES), b"")

    headers["Content-Length"] = str(len(preamble) + os.fstat(file.fileno()).st_size)
    return StreamingResponse(content(), headers=headers, media_type=media_type)


def prefers_csv(request: Request) -> bool:
    """Whether `Accept` ranks CSV above JSON: by weight, then by how exactly it names each, then by order."""
    ranges = ",".join(request.headers.getlist("accept")).lower().split(",")

    def rank(media_type: str) -> tuple[float, int, int]:
        for vagueness, name in enumerate((media_type, f"{media_type.partition('/')[0]}/*", "*/*")):
            for place, each in enumerate(ranges):
                if each.partition(";")[0].strip() == name:
                    return float(weight[1]) if (weight := _WEIGHT.search(each)) else 1, -vagueness, -place
        return 0, 0, 0

    return (csv := rank("text/csv"))[0] > 0 and csv > rank("application/json")


@asynccontextmanager
async def _decoded(request: Request, limit: int) -> AsyncIterator[BinaryIO]:
    """The limit holds both for what is sent and for what that unpacks to."""
    is_gzipped = _is_gzipped(request)
    with ExitStack() as cleanup:
        file = await _spool(pieces(request, limit), cleanup)
        if is_gzipped:
            with file as packed:
                file = await _spool(_gunzipped(packed, limit), cleanup)
            await request.scope["check_key"]()
        yield file


def _is_gzipped(request: Request) -> bool:
    named = ",".join(request.headers.getlist("content-encoding")).lower().replace(",", " ").split()
    encodings = [name for name in named if name != "identity"]
    if encodings not in ([], ["gzip"], ["x-gzip"]):
        raise UnsupportedEncodingError(
            "unsupported_encoding",
            f"`Content-Encoding: {', '.join(encodings)[:100]}` is not supported. "
            "Send the body as gzip, or uncompressed and without that header.",
        )
    return bool(encodings)


async def _spool(content: AsyncIterator[bytes], cleanup: ExitStack) -> BinaryIO:
    file: BinaryIO = io.BytesIO()
    async for piece in content:
        try:
            if isinstance(file, io.BytesIO) and file.tell() + len(piece) > _IN_MEMORY_BYTES:
                start, file = file.getvalue(), cleanup.enter_context(scratch_file())
                file.write(start)
            file.write(piece)
            file.flush()
        except OSError as error:
            with suppress(OSError):  # closing tries the write again
                file.close()
            raise UnavailableError("disk_full", "There is no room for the upload. Retry shortly.") from error
    file.seek(0)
    return file


async def _gunzipped(packed: BinaryIO, limit: int) -> AsyncIterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as file:
            while piece := await asyncio.to_thread(file.read, _PIECE_BYTES):
                if file.tell() > limit:
                    raise _too_large(limit, "Unpacked, the body")
                yield piece
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidError(
            "invalid_gzip",
            "`Content-Encoding` says gzip, but the body is not gzip, or is damaged or cut short.",
        ) from None


async def _receive(request: Request, so_far: int, limit: int) -> tuple[bytes, bool]:
    """The body's next piece, and whether more will follow."""
    scope = request.scope
    if scope["content_length"] > limit:
        raise _too_large(limit)
    message = await request.receive()
    if message["type"] != "http.request":
        raise ClientDisconnect
    piece, more = message.get("body", b""), message.get("more_body", False)
    if so_far + len(piece) > limit:
        raise _too_large(limit)
    if not more:
        await scope["check_key"]()
    elif "body_error" in scope:
        raise scope["body_error"]  # `http_limits` has given up waiting
    return piece, more


def _too_large(limit: int, what: str = "The body") -> TooLargeError:
    return TooLargeError("body_too_large", f"{what} is larger than this route's limit of {limit:,} bytes.")

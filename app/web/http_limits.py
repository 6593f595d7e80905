"""uvicorn keeps a request's line, headers and trailers whatever their size, before any key is checked."""

import secrets

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from app.errors import TooLargeError
from app.web.problems import as_problem

# The parser takes no longer a URL.
_MAX_BYTES = 2**16 - 1


class BoundedHeadProtocol(HttpToolsProtocol):
    # Received since the parser last reached the end of a head or a piece of a body.
    _held = 0

    def data_received(self, data: bytes | memoryview) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > _MAX_BYTES and not self.transport.is_closing():
            self._refuse()

    def on_headers_complete(self) -> None:
        # What was received may include the start of the body, so only this sum can tell.
        if self._held > _MAX_BYTES and self._head_size() > _MAX_BYTES:
            self._refuse()
            raise ConnectionAbortedError  # the only way to stop the parser
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            super().send_400_response(msg)

    def _head_size(self) -> int:
        return len(self.url) + sum(len(name) + len(value) for name, value in self.headers)

    def _refuse(self) -> None:
        detail = f"The URL and headers are larger than the limit of {_MAX_BYTES:,} bytes."
        request_id = secrets.token_hex(8)
        response = as_problem(TooLargeError("head_too_large", detail), {"request_id": request_id})
        response.headers.update({"x-request-id": request_id, "connection": "close"})
        headers = (b"%s: %s\r\n" % header for header in response.raw_headers)
        self.transport.write(b"".join([STATUS_LINE[response.status_code], *headers, b"\r\n", response.body]))
        self.transport.close()

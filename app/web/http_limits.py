"""What uvicorn's HTTP/1.1 protocol lacks on an open network, added through its public hooks.

A request's head is bounded in bytes, every wait for the client has a deadline, an offer to change protocol
is ignored, and a client that is still sending gets to read its answer before the connection closes.
"""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, Literal, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from app.errors import LoanleafError, TooLargeError
from app.web.problems import TooSlowError, as_problem
from app.web.telemetry import request_id_for

# The parser takes no longer a URL.
MAX_HEAD_BYTES = 2**16 - 1
HEAD_SECONDS = 30
# A body may take any time, so long as it never falls this far behind the least rate.
BODY_LAG_SECONDS, MIN_BYTES_PER_SECOND = 60, 500
# Past a load balancer's usual 60, so that it never reuses a connection that we are closing.
IDLE_SECONDS = 75
# Long, as the system's buffers hide a slow reader's progress for minutes.
UNREAD_ANSWER_SECONDS = 600
# For this long after its answer, the rest of a request is read and dropped.
LINGER_SECONDS = 30


def sweep(connections: Iterable[Any]) -> None:
    """Call it once a second. It costs a request nothing, where a timer for each would."""
    for connection in list(connections):
        connection.count_a_second()


class LimitedProtocol(HttpToolsProtocol):
    # The part of a request that the parser is in.
    _reading: Literal["head", "body"] | None = None
    # Received since the parser last reached the end of a head or a piece of a body.
    _held_bytes = 0
    _waited_seconds = 0.0
    _unsent_bytes = _unread_seconds = 0
    # Of a request that offered an upgrade, until it is parsed again.
    _plain_head = b""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.parser = self._new_parser()
        lingering = _LingeringTransport(transport, self, lambda: self._reading is not None)
        super().connection_made(cast("asyncio.Transport", lingering))

    def data_received(self, data: bytes | memoryview) -> None:
        self._held_bytes += len(data)
        super().data_received(data)
        while self._plain_head:
            data, self._plain_head = self._plain_head + self._parser.unparsed, b""
            self.parser = self._new_parser()
            super().data_received(data)
        if self._held_bytes > MAX_HEAD_BYTES:
            self._refuse_head_as_too_large()

    def on_message_begin(self) -> None:
        self._reading, self._waited_seconds = "head", 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        # What was received may include the start of the body, so only this sum can tell.
        if self._held_bytes > MAX_HEAD_BYTES and self._head_size() > MAX_HEAD_BYTES:
            self._refuse_head_as_too_large()
            raise ConnectionAbortedError  # the only way to stop the parser
        self._reading, self._held_bytes, self._waited_seconds = "body", 0, 0
        if self.parser.should_upgrade():
            self._plain_head = self._head_without_upgrade()
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held_bytes = 0
        if self._waited_seconds and not self.cycle.response_complete:
            self._waited_seconds = max(self._waited_seconds - len(body) / MIN_BYTES_PER_SECOND, 0)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._reading, self._waited_seconds = None, 0
        if not self._plain_head:
            super().on_message_complete()

    def resume_writing(self) -> None:
        self._unread_seconds = 0
        super().resume_writing()

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            super().send_400_response(msg)

    def count_a_second(self) -> None:
        """Charges the client with the last second if we spent it waiting for them, and acts on a deadline."""
        unsent = self.transport.get_write_buffer_size()
        self._unread_seconds = self._unread_seconds + 1 if 0 < unsent == self._unsent_bytes else 0
        self._unsent_bytes = unsent
        if self._unread_seconds >= UNREAD_ANSWER_SECONDS:
            self.transport.abort()
        elif self.transport.is_closing() or self.flow.read_paused or self.pipeline:
            return
        elif self.cycle is None or self.cycle.response_complete:
            self._wait_between_requests()
        elif self._reading == "body" and not self.cycle.waiting_for_100_continue:
            self._wait_for_body()

    def _wait_between_requests(self) -> None:
        self._waited_seconds += 1
        if self._reading == "head" and self._waited_seconds > HEAD_SECONDS:
            self._refuse(
                TooSlowError("head_too_slow", f"The URL and headers took over {HEAD_SECONDS} seconds.")
            )
        elif self._reading == "body" and self._waited_seconds > LINGER_SECONDS:
            self.transport.abort()
        elif self._waited_seconds > IDLE_SECONDS:
            self.transport.close()

    def _wait_for_body(self) -> None:
        self._waited_seconds += 1
        if self._waited_seconds > BODY_LAG_SECONDS:
            # The route that reads the body raises this, so it is answered and logged as any other error.
            cast("dict[str, Any]", self.scope)["body_error"] = TooSlowError(
                "body_too_slow",
                f"The body stopped for {BODY_LAG_SECONDS} seconds, or came at under {MIN_BYTES_PER_SECOND} "
                "bytes a second. Nothing was done. Check its Content-Length, and send it again.",
            )
            super().on_body(b"")

    def _new_parser(self) -> "_Parser":
        self._parser = _Parser(self)
        # As uvicorn does: what follows a request with `Connection: close` must not cost it its answer.
        self._parser.set_dangerous_leniencies(lenient_data_after_close=True)
        return self._parser

    def _head_without_upgrade(self) -> bytes:
        """httptools skips the body of a request that offers an upgrade, as Java's and curl's do for HTTP/2.

        RFC 9110 lets a server ignore the offer, so the request is parsed again without it.
        """
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            raise ConnectionAbortedError  # a tunnel is no offer, and gets a 400
        headers = (b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"".join([b"%s %s HTTP/%s\r\n" % (method, self.url, version), *headers, b"\r\n"])

    def _head_size(self) -> int:
        return len(self.url) + sum(len(name) + len(value) for name, value in self.headers)

    def _refuse_head_as_too_large(self) -> None:
        detail = f"The URL and headers are larger than the limit of {MAX_HEAD_BYTES:,} bytes."
        self._refuse(TooLargeError("head_too_large", detail))

    def _refuse(self, error: LoanleafError) -> None:
        if self.transport.is_closing():
            return
        request_id = request_id_for(None).decode()
        response = as_problem(error, {"request_id": request_id})
        response.headers.update({"x-request-id": request_id, "connection": "close"})
        headers = (b"%s: %s\r\n" % header for header in response.raw_headers)
        self.transport.write(b"".join([STATUS_LINE[response.status_code], *headers, b"\r\n", response.body]))
        self.transport.close()


class _Parser(httptools.HttpRequestParser):
    """Keeps what follows the head of a request that offers an upgrade, which uvicorn would drop."""

    unparsed = b""

    def feed_data(self, data: Any) -> None:
        try:
            super().feed_data(data)
        except httptools.HttpParserUpgrade as stop:
            self.unparsed = bytes(data[stop.args[0] :])


class _LingeringTransport:
    """A transport that closes in stages while the client is still sending (RFC 9112, section 9.6).

    Closing a socket with input unread resets it, and the client would see that in place of its answer.
    """

    def __init__(
        self, transport: asyncio.Transport, protocol: asyncio.Protocol, is_mid_request: Callable[[], bool]
    ) -> None:
        self._transport, self._protocol, self._is_mid_request = transport, protocol, is_mid_request
        # Every request calls these, so they skip `__getattr__`.
        self.write: Callable[[bytes], None] = transport.write
        self.is_closing: Callable[[], bool] = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def close(self) -> None:
        if self.is_closing():
            return
        if not self._is_mid_request():
            self._transport.close()
            return
        self.write, self.is_closing = lambda _: None, lambda: True
        self._transport.set_protocol(_Discarding(self._transport))
        self._transport.resume_reading()
        self._transport.write_eof()
        self._protocol.connection_lost(None)


class _Discarding(asyncio.Protocol):
    """Drops what it receives, until the client closes or has had its time."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._deadline = asyncio.get_running_loop().call_later(LINGER_SECONDS, transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()

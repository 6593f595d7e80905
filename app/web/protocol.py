"""A way out of uvicorn's ASGI cycle, for `web/bursts.py`. It rests on internals, so uvicorn is pinned."""

from collections.abc import Callable
from typing import Any

from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from app.web.http_limits import BoundedHeadProtocol

_ANSWER = (
    b"HTTP/1.1 200 OK\r\n%bcontent-type: application/json\r\ncontent-length: %d\r\nx-request-id: %b\r\n\r\n%b"
)


class Exchange:
    """A request whose head has arrived. It must be answered or handed over, once."""

    __slots__ = ("_cycle", "_protocol", "scope")

    def __init__(self, protocol: "Protocol", cycle: RequestResponseCycle) -> None:
        self._protocol, self._cycle = protocol, cycle
        self.scope: Scope = cycle.scope  # type: ignore[assignment]

    @property
    def body(self) -> bytes | None:
        """None until all of it is here, and while the caller is not reading its earlier answers."""
        cycle = self._cycle
        return None if cycle.more_body or cycle.flow.write_paused else bytes(cycle.body)

    def answer(self, request_id: bytes, content: bytes) -> None:
        cycle = self._cycle
        cycle.response_started = cycle.response_complete = True
        if cycle.transport.is_closing():
            return
        headers = b"".join([b"%b: %b\r\n" % each for each in cycle.default_headers])
        if not cycle.keep_alive:
            headers += b"connection: close\r\n"
        cycle.transport.write(_ANSWER % (headers, len(content), request_id, content))
        if not cycle.keep_alive:
            cycle.transport.close()
        cycle.on_response()

    def hand_over(self) -> None:
        """To the ASGI app."""
        HttpToolsProtocol._start_asgi_task(self._protocol, self._cycle, self._protocol.app)


class Protocol(BoundedHeadProtocol):
    def __init__(self, take: Callable[[Exchange], None], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._take = take

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: object) -> None:
        self._take(Exchange(self, cycle))

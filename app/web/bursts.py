"""Single applicants that arrive together are scored as one batch, which costs each far less.

This is a shortcut past ASGI, and it decides nothing of its own. A request that it cannot answer with a 200 is
handed over to the app, which finds the same fault and puts it into words.
"""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

from app.services.audit_log.writer import RefusedError
from app.services.scoring.applicants import Applicants
from app.services.scoring.entrance import Run
from app.web.bodies import MAX_JSON_BYTES
from app.web.context import Context
from app.web.middleware import Middleware, has_nul_in_url, own_path
from app.web.protocol import Exchange
from app.web.routers import scoring
from app.web.telemetry import request_id_for

# Small enough that the first requests of a rush are being stored while the rest are scored.
_MAX_TOGETHER = 16


class _Alike(NamedTuple):
    """What the requests of one burst share."""

    path: str
    query: bytes
    authorization: bytes


class _Burst(NamedTuple):
    started: float
    # Each with the id that its caller gave it.
    exchanges: list[tuple[Exchange, bytes | None]]


class Bursts:
    def __init__(self, gateway: Middleware, context: Context) -> None:
        self._gateway = gateway
        self._context = context
        self._gathering: dict[_Alike, _Burst] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def take(self, exchange: Exchange) -> None:
        scope = exchange.scope
        headers = dict(scope["headers"])
        if (
            scope["method"] != "POST"
            or not scope["path"].endswith("/predictions")
            or b"idempotency-key" in headers
            or has_nul_in_url(scope)
        ):
            return exchange.hand_over()
        alike = _Alike(own_path(scope), scope["query_string"], headers.get(b"authorization", b""))
        burst = self._gathering.get(alike)
        if burst is None or len(burst.exchanges) == _MAX_TOGETHER:
            burst = self._gathering[alike] = _Burst(time.perf_counter(), [])
            # It starts on the event loop's next turn, once all that is waiting has been read.
            task = asyncio.create_task(self._serve(alike, burst))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return burst.exchanges.append((exchange, headers.get(b"x-request-id")))

    async def _serve(self, alike: _Alike, burst: _Burst) -> None:
        self._gathering.pop(alike, None)
        try:
            if run := await self._start(alike):
                await self._score(run, burst)
        except Exception as error:
            # A second attempt could store them twice.
            for exchange, _ in burst.exchanges:
                exchange.scope["failure"] = error
        for exchange, _ in burst.exchanges:
            exchange.hand_over()

    async def _start(self, alike: _Alike) -> Run | None:
        with suppress(Exception):
            if match := scoring.SINGLE.path_regex.match(alike.path):
                caller = await self._gateway.holder_of(alike.authorization)
                return await self._context.scoring.start(
                    caller, match["name"], scoring.single_options(alike.query)
                )
        return None

    async def _score(self, run: Run, burst: _Burst) -> None:
        """Takes those that it deals with out of the burst."""
        applicants = Applicants()
        burst.exchanges[:] = [each for each in burst.exchanges if _admit(each[0], run, applicants)]
        scored = run.score(applicants)
        try:
            answers = await self._context.scoring.record(run, applicants, scored)
        except RefusedError:
            return  # one at a time, only the one at fault will fail
        request_ids = [request_id_for(given) for _, given in burst.exchanges]
        for (exchange, _), request_id, answer in zip(burst.exchanges, request_ids, answers, strict=True):
            exchange.answer(request_id, b"{" + answer)
        burst.exchanges.clear()
        journal = self._context.journal
        journal.note_requests(request_ids, run.plan.caller, "POST", scoring.SINGLE.path, 200, burst.started)
        journal.note_decisions(run, scored.decisions)


def _admit(exchange: Exchange, run: Run, applicants: Applicants) -> bool:
    try:
        if (body := exchange.body) and len(body) <= MAX_JSON_BYTES:
            run.serving.tidy.add(applicants, *scoring.unwrap(body))
            return True
    except Exception:
        pass
    exchange.hand_over()
    return False

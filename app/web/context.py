"""What a web process shares between requests, and how a route asks for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from app.services.keys import Caller
from app.services.scoring.entrance import ScoringService
from app.store.database import Database
from app.web.offload import Offload
from app.web.telemetry import Journal


@dataclass(frozen=True)
class Context:
    database: Database
    scoring: ScoringService
    offload: Offload
    journal: Journal
    is_stopping: Callable[[], bool]


async def _context(request: Request) -> Context:
    context: Context = request.scope["context"]
    return context


async def _database(request: Request) -> Database:
    return (await _context(request)).database


async def _caller(request: Request) -> Caller:
    caller: Caller = request.user
    return caller


Shared = Annotated[Context, Depends(_context)]
Db = Annotated[Database, Depends(_database)]
Who = Annotated[Caller, Depends(_caller)]

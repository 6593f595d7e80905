"""What is in service, and what was."""

from datetime import datetime
from typing import Annotated

from fastapi import Query

from app.schemas.common import Page
from app.schemas.registry import AliasPatch, AliasRequest, AliasState, RollbackRequest
from app.services.models import aliases
from app.web.context import Db, Who
from app.web.routing import ModelName, Paging, RoleRouter, name_like

analyst, admin = RoleRouter("analyst", "Aliases"), RoleRouter("admin", "Aliases")
ROUTERS = (analyst, admin)

AliasName = Annotated[str, name_like("champion")]

_ALIAS = "/v1/models/{name}/aliases/{alias}"


@analyst.get("/v1/models/{name}/aliases", summary="List a model's aliases")
def list_aliases(name: ModelName, database: Db) -> Page[AliasState]:
    return aliases.list_aliases(database, name)


@analyst.get(_ALIAS, summary="Get what serves an alias, now or at a given time")
def get_alias(
    name: ModelName,
    alias: AliasName,
    database: Db,
    at: Annotated[datetime | None, Query(description="UTC unless it has an offset.")] = None,
) -> AliasState:
    return aliases.get_alias(database, name, alias, at)


@analyst.get("/v1/models/{name}/history", summary="List every change to the aliases")
def list_history(name: ModelName, paging: Paging, database: Db) -> Page[AliasState]:
    return aliases.history(database, name, paging)


@admin.put(_ALIAS, summary="Put a version and a policy into service")
def set_alias(name: ModelName, alias: AliasName, body: AliasRequest, database: Db, caller: Who) -> AliasState:
    """Once this has been answered, no process scores with the old state."""
    return aliases.set_alias(database, name, alias, body, caller)


@admin.patch(_ALIAS, summary="Change part of an alias's policy")
def patch_alias(name: ModelName, alias: AliasName, body: AliasPatch, database: Db, caller: Who) -> AliasState:
    return aliases.set_alias(database, name, alias, body, caller)


@admin.post(f"{_ALIAS}/rollback", summary="Restore the state before the last change")
def roll_back_alias(
    name: ModelName, alias: AliasName, body: RollbackRequest, database: Db, caller: Who
) -> AliasState:
    return aliases.roll_back(database, name, alias, body, caller)


@admin.delete(_ALIAS, summary="Take an alias out of service", status_code=204)
def remove_alias(
    name: ModelName, alias: Annotated[str, name_like("challenger")], database: Db, caller: Who
) -> None:
    aliases.remove_alias(database, name, alias, caller)

"""How long a model's log is kept."""

from typing import Annotated

from fastapi import Query, Request

from app.schemas.retention import Retention, RetentionQuery, RetentionRequest
from app.services import retention
from app.web.context import Shared, Who
from app.web.routing import ModelName, RoleRouter


class _AdminWithOptions(RoleRouter):
    """An admin's other calls take no query options. This one declares its own, and refuses any other."""

    async def admit(self, request: Request) -> None:
        request.scope["user"].require(self.role)


(admin,) = ROUTERS = (_AdminWithOptions("admin", "Log"),)


@admin.patch("/v1/models/{name}", summary="Set how long a model's log is kept")
async def set_retention(
    name: ModelName,
    body: RetentionRequest,
    query: Annotated[RetentionQuery, Query()],
    shared: Shared,
    caller: Who,
) -> Retention:
    """The worker then removes what is older, for good. If that is anything, it is a 409 without `force`."""
    return await shared.offload(retention.set_retention, shared.database, name, body, query.dry_run, caller)

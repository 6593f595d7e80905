"""Health, metrics, jobs and keys."""

from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from app.schemas.common import Page
from app.schemas.jobs import Job
from app.schemas.keys import Key, KeyRequest, NewKey
from app.services import health, keys
from app.services.jobs import queue
from app.web import telemetry
from app.web.context import Db, Shared, Who
from app.web.gauges import MonitoringGauges
from app.web.problems import documented
from app.web.routing import Number, Paging, RoleRouter

anyone = APIRouter(tags=["Operations"])
analyst, admin = RoleRouter("analyst", "Operations"), RoleRouter("admin", "Keys")
ROUTERS = (admin, anyone, analyst)


class Health(BaseModel):
    status: Literal["ok"]


@anyone.get("/healthz", summary="Check that the process is alive")
async def check_health() -> Health:
    return Health(status="ok")


@anyone.get("/readyz", summary="Check that it can store predictions", responses=documented(503))
def check_readiness(shared: Shared) -> Health:
    health.check_ready(shared.scoring)
    return Health(status="ok")


@analyst.get(
    "/metrics",
    summary="Get Prometheus metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
def get_metrics(database: Db) -> Response:
    return Response(
        telemetry.exposition(database, MonitoringGauges(database)), media_type=CONTENT_TYPE_LATEST
    )


@analyst.get("/v1/jobs", summary="List jobs, newest first")
def list_jobs(paging: Paging, database: Db) -> Page[Job]:
    return queue.list_jobs(database, paging)


@analyst.get("/v1/jobs/{job_id}", summary="Get a job")
def get_job(job_id: Number, database: Db) -> Job:
    return queue.get_job(database, job_id)


@admin.post("/v1/keys", summary="Make a key", status_code=201)
def create_key(body: KeyRequest, database: Db, caller: Who) -> NewKey:
    return keys.create_key(database, body, caller)


@admin.get("/v1/keys", summary="List keys")
def list_keys(paging: Paging, database: Db) -> Page[Key]:
    return keys.list_keys(database, paging)


@admin.delete("/v1/keys/{key_id}", summary="Revoke a key", status_code=204)
def revoke_key(key_id: Number, database: Db) -> None:
    """Once this has been answered, no process accepts the key."""
    keys.revoke_key(database, key_id)

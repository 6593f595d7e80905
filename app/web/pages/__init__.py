"""Pages for people, rendered on the server. They hold no script, and are a thin view over the services."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from app.web.pages import datasets, decisions, models, monitoring, policy, report, sessions, training, trial
from app.web.pages.addresses import SIGN_IN, is_page
from app.web.pages.errors import error_page
from app.web.pages.forms import SESSION_COOKIE

__all__ = ["SESSION_COOKIE", "SIGN_IN", "add_to", "error_page", "is_page"]


def add_to(app: FastAPI) -> None:
    for module in (sessions, models, datasets, training, policy, trial, decisions, monitoring, report):
        for router in module.ROUTERS:
            app.include_router(router, include_in_schema=False)
    app.include_router(report.api)
    app.mount("/static", StaticFiles(packages=[(__name__, "static")]))

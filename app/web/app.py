"""Puts the application together."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.errors import LoanleafError
from app.schemas.common import Problem
from app.schemas.inference import InferenceRequest
from app.schemas.scoring import PredictionRequest
from app.web import pages
from app.web.middleware import error_response
from app.web.routers import (
    aliases,
    datasets,
    inference,
    log,
    monitoring,
    operations,
    retention,
    scoring,
    versions,
)

_DESCRIPTION = """
Upload a loan history, train a model on it, and score applicants with reasons.

Press **Authorize** and paste a key. The examples work against `loanleaf serve --demo`.
Errors are `application/problem+json`, with a stable `code`.
"""


def create_app() -> FastAPI:
    app = _Api(
        title="Loanleaf",
        version=version("loanleaf"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    for module in (scoring, datasets, versions, aliases, log, retention, monitoring, inference, operations):
        for router in module.ROUTERS:
            app.include_router(router)
    pages.add_to(app)
    app.add_route("/docs", _docs, include_in_schema=False)
    app.mount("/docs-static", StaticFiles(packages=[("fastapi_offline", "static")]))
    for kind in (LoanleafError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _answer_error)
    return app


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        # FastAPI never meets these: errors are made outside it, and scoring parses its own bodies.
        for model in (Problem, PredictionRequest, InferenceRequest):
            schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
            document["components"]["schemas"] |= {**schema.pop("$defs", {}), model.__name__: schema}
        return document


async def _docs(request: Request) -> Response:
    root = request.scope["root_path"]
    return get_swagger_ui_html(
        openapi_url=f"{root}/openapi.json",
        title="Loanleaf API",
        swagger_js_url=f"{root}/docs-static/swagger-ui-bundle.js",
        swagger_css_url=f"{root}/docs-static/swagger-ui.css",
        swagger_favicon_url=f"{root}/docs-static/favicon.png",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0, "tryItOutEnabled": True},
    )


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        raise error  # nobody is left to tell
    return error_response(error, request.scope)

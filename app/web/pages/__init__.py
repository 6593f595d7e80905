"""Pages for people, rendered on the server."""

from fastapi import FastAPI
from starlette.responses import Response
from starlette.types import Scope

from app.web import problems

PREFIX = "/ui"
SIGN_IN = f"{PREFIX}/sign-in"
SESSION_COOKIE = "loanleaf_session"


def is_page(path: str) -> bool:
    return path == PREFIX or path.startswith(f"{PREFIX}/")


def error_page(error: Exception, scope: Scope) -> Response:
    return problems.as_problem(error, scope)


def add_to(app: FastAPI) -> None:
    """Adds the pages' routes."""

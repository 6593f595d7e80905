"""From a template to a response."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from app.schemas.keys import Role
from app.services.keys import Caller
from app.web.pages import formats, forms
from app.web.pages.addresses import PREFIX, with_query

if TYPE_CHECKING:
    from jinja2 import Environment

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}


@dataclass(frozen=True)
class View:
    """What every page needs of its request. Unlike the request, it can be handed to another process."""

    root: str
    caller: Caller | None
    token: str

    @classmethod
    def of(cls, request: Request) -> "View":
        token = forms.token_for(request.cookies.get(forms.SESSION_COOKIE, ""))
        return cls(request.scope["root_path"], request.scope.get("user"), token)

    def may(self, role: Role) -> bool:
        return self.caller is not None and self.caller.may(role)

    @property
    def is_analyst(self) -> bool:
        return self.may("analyst")

    def link(self, *steps: object, **query: object) -> str:
        return with_query("/".join([self.root + PREFIX, *map(str, steps)]), **query)

    def html(self, template: str, /, **context: Any) -> str:
        return render(template, view=self, link=self.link, **context)

    def page(self, template: str, status: int = 200, /, **context: Any) -> Response:
        return respond(self.html(template, **context), status)


async def _view(request: Request) -> View:
    return View.of(request)


Viewing = Annotated[View, Depends(_view)]


def render(template: str, /, **context: Any) -> str:
    return _templates().get_template(template).render(context)


def respond(html: str, status: int = 200) -> Response:
    return HTMLResponse(html, status, HEADERS)


def redirect(address: str, status: int = 303) -> Response:
    return RedirectResponse(address, status, HEADERS)


@cache
def _templates() -> "Environment":
    import jinja2  # here, so that a process that only scores does not carry it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=formats.visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(formats.FILTERS)
    return environment

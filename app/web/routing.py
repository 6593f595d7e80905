"""Routers, each for one role, and the parameters that routes share."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qs

from fastapi import APIRouter, Depends, Path, Query, Request, Response, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ValidationError

from app.errors import InvalidError
from app.schemas.common import MAX_INTEGER, NAME_PATTERN, PageQuery, invalid_request
from app.schemas.keys import Role
from app.web import bodies
from app.web.problems import documented

M = TypeVar("M", bound=BaseModel)

# Pydantic describes every fault that it finds, at a kilobyte each, so a small body could fill the memory.
_MAX_JSON_VALUES = 50_000


def name_like(example: str) -> Any:
    """The docs page fills the example in. Each names something that `--demo` loads."""
    return Path(pattern=NAME_PATTERN, openapi_examples={"demo": {"value": example}})


def number_like(example: int) -> Any:
    return Path(ge=1, le=MAX_INTEGER, openapi_examples={"demo": {"value": example}})


def id_like(example: str) -> Any:
    return Path(openapi_examples={"demo": {"value": example}})


ModelName = Annotated[str, name_like("credit")]
Number = Annotated[int, number_like(1)]
Paging = Annotated[PageQuery, Query()]

# Only describes the scheme. The middleware has checked the key before any route is reached.
_BEARER = HTTPBearer(scheme_name="key", description="An API key.", auto_error=False)


class _JsonRequest(Request):
    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            self._body = await bodies.read_body(self)
        return self._body

    async def json(self) -> Any:
        if not hasattr(self, "_json"):
            self._json = bodies.parse_json(await self.body())
        return self._json


class _JsonRoute(APIRoute):
    """Reads a JSON body within the limit, whatever its Content-Type, since `curl -d` calls it a form."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_json(request: Request) -> Response:
            others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
            request.scope["headers"] = [*others, (b"content-type", b"application/json")]
            request = _JsonRequest(request.scope, request.receive)
            _check_count(await request.json())  # here, since FastAPI would turn our errors into its own
            return await handle(request)

        return handle_json if self.body_field else handle


def _check_count(body: object) -> None:
    values = [body]
    for value in values:
        if isinstance(value, dict | list):
            values.extend(value.values() if isinstance(value, dict) else value)
            if len(values) > _MAX_JSON_VALUES:
                raise InvalidError("invalid_request", f"The body has more than {_MAX_JSON_VALUES:,} values.")


async def refuse_options(request: Request) -> None:
    """`?dry_run=true`, say, must not be ignored by a call that then goes ahead."""
    if request.method != "GET" and request.query_params:
        raise InvalidError("invalid_request", "This call takes no query options, so nothing was done.")


class RoleRouter(APIRouter):
    """Routes that are open to one role, and to those that include it."""

    def __init__(
        self, role: Role, tag: str, responses: dict[int | str, dict[str, Any]] | None = None
    ) -> None:
        self.role = role
        super().__init__(
            tags=[tag],
            dependencies=[Security(_BEARER), Depends(self.admit)],
            responses=responses or documented(401, 403, 404, 408, 409, 413, 415, 422, 503),
            route_class=_JsonRoute,
        )

    async def admit(self, request: Request) -> None:
        request.scope["user"].require(self.role)
        if self.role == "admin":
            await refuse_options(request)


def parse_query(model: type[M], query_string: bytes) -> M:
    """For the routes that skip FastAPI's own parsing."""
    sent = parse_qs(query_string.decode("latin-1"), keep_blank_values=True)
    repeatable = {name for name, field in model.model_fields.items() if field.default == []}
    try:
        return model.model_validate(
            {name: each if name in repeatable else each[-1] for name, each in sent.items()}
        )
    except ValidationError as error:
        raise invalid_request(error) from None


def query_parameters(model: type[BaseModel]) -> list[dict[str, Any]]:
    """Their description in OpenAPI."""
    return [
        {"name": name, "in": "query", "description": schema.get("description", ""), "schema": schema}
        for name, schema in model.model_json_schema()["properties"].items()
    ]


def json_body(model: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """For `openapi_extra`, where a route parses its own body. The app lists the model among its schemas."""
    content = {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}, "example": example}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}

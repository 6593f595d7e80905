"""What a person sees when a page cannot be shown."""

from http import HTTPStatus

from fastapi import Request, Response
from starlette.types import Scope

from app.web import problems
from app.web.pages import forms
from app.web.pages.addresses import PREFIX, SIGN_IN, SIGN_OUT, destination, with_query
from app.web.pages.rendering import View, redirect

_NO_PAGE = "There is no page at this address."
# By code, where the API's words would mean nothing to a loan officer.
_DETAILS = {
    "not_found": _NO_PAGE,
    "method_not_allowed": _NO_PAGE,
    "prediction_not_found": "No decision that you may read has that id.",
}
_TITLES = {
    403: "Not allowed",
    404: "Not found",
    405: "Not found",
    409: "Not possible now",
    410: "Erased",
    413: "Too large",
    422: "Please check what you entered",
    503: "Please try again shortly",
}


def error_page(error: Exception, scope: Scope) -> Response:
    request = Request(scope)
    view = View.of(request)
    status, told, headers = problems.describe(error, scope)
    path, query = scope["path"].removeprefix(view.root), scope["query_string"].decode("latin-1")
    wanted = destination(path.rstrip("/") + (f"?{query}" if query else ""))
    if status == HTTPStatus.UNAUTHORIZED and "authorization" not in request.headers:
        return _to_sign_in(request, view.root + SIGN_IN, wanted, is_form=path != SIGN_OUT)
    if told.code == "not_found" and path.endswith("/"):
        return redirect(view.root + wanted)
    response = view.page(
        "error.html",
        status,
        title=_TITLES.get(status, "Something went wrong"),
        detail=_DETAILS.get(told.code, told.detail),
        code=told.code,
        request_id=scope["request_id"],
    )
    response.headers.update(headers or {})
    return response


def _to_sign_in(request: Request, address: str, wanted: str, is_form: bool) -> Response:
    if request.method != "POST" or not is_form or forms.is_from_another_site(request):
        return redirect(with_query(address, next=None if wanted == PREFIX else wanted))
    if request.headers.get("content-type", "").startswith("multipart/"):  # a file cannot be held
        return redirect(with_query(address, next=wanted, interrupted="true"))
    # With this status the browser sends the form again, to where it is held.
    return redirect(with_query(address, resume=wanted), HTTPStatus.TEMPORARY_REDIRECT)

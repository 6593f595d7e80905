"""Where the pages are. None of these paths includes the prefix under which a proxy may put the service."""

import re
from urllib.parse import urlencode

PREFIX = "/ui"
SIGN_IN = f"{PREFIX}/sign-in"
SIGN_OUT = f"{PREFIX}/sign-out"
MODEL = f"{PREFIX}/models/{{name}}"
DATASETS = f"{PREFIX}/datasets"
DATASET = f"{DATASETS}/{{name}}"

_DESTINATION = re.compile(rf"{PREFIX}(/[\w-]+(\.svg)?)*(\?[!-~]*)?", re.ASCII)


def is_page(path: str) -> bool:
    return path == PREFIX or path.startswith(f"{PREFIX}/")


def destination(wanted: str) -> str:
    """Where to go after signing in. Anyone can write that into a link, so it is only ever a page of ours."""
    return wanted if _DESTINATION.fullmatch(wanted) and not wanted.startswith((SIGN_IN, SIGN_OUT)) else PREFIX


def with_query(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path

"""Writing XML elements. Unlike a tree of objects, text can nest as deep as a model does."""

import re
from html import escape

from app.errors import InvalidError

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_WHITE_SPACE = {code: f"&#{code};" for code in b"\t\n\r"}


def tag(name: str, /, *children: str, **attributes: object) -> str:
    start = opening(name, **attributes)
    return "\n".join([start, *children, f"</{name}>"]) if children else f"{start[:-1]}/>"


def opening(name: str, /, **attributes: object) -> str:
    return f"<{name}" + "".join(f' {key}="{_escaped(value)}"' for key, value in attributes.items()) + ">"


def verbatim(text: str) -> str:
    """An element's text. It has no entities, since pypmml keeps only what follows the last one."""
    return "<![CDATA[" + _checked(text).replace("]]>", "]]]]><![CDATA[>") + "]]>"


def _escaped(value: object) -> str:
    return escape(_checked(str(value))).translate(_WHITE_SPACE)


def _checked(text: str) -> str:
    if _NOT_IN_XML.search(text):
        detail = (
            "A name or category holds a control character, which XML cannot. Export as SQL, or remove it."
        )
        raise InvalidError("not_exportable", detail)
    return text

"""Which logged predictions a caller may read."""

from sqlalchemy import Connection

from app.errors import NotFoundError
from app.services.audit_log import reading
from app.services.audit_log.blocks import Entry
from app.services.keys import Caller


def find(connection: Connection, prediction_id: str, caller: Caller) -> Entry:
    entry = reading.by_id(connection, prediction_id)
    if entry is None or confined_to(caller) not in (None, entry.block.caller):
        raise NotFoundError("prediction_not_found", "No prediction that this key may read has that id.")
    return entry


def confined_to(caller: Caller) -> str | None:
    """The caller's name, if it may see only what it has scored or reported itself."""
    return None if caller.may("analyst") or caller.may("underwriter") else caller.name

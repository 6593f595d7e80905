"""Erasing predictions from the blocks that hold them."""

from collections.abc import Collection

import orjson
from msgspec.json import encode
from sqlalchemy import Connection, update

from app import logs
from app.schemas.answers import tombstone
from app.services.audit_log import damage
from app.services.audit_log.blocks import BLOCKS, StoredBlock, compress_array, read_array, unpack
from app.store.tables import log_blocks
from app.store.types import now, to_json, to_micros

# What an erasure leaves of a damaged block. No header has this checksum.
_WIPED = {"application_ids": "", "traces": "", "applicants": b"", "answers": b"", "checksum": -1}


def leave(connection: Connection, block: StoredBlock, erased_ids: Collection[str]) -> None:
    """Rewrites a sound block without all that is personal in these predictions."""
    entries, moment = unpack(block), now()
    for entry in (entry for entry in entries if entry.id in erased_ids):
        entry.application_id, entry.trace, entry.applicant, entry.erased_at = None, "", b"null", moment
        entry.answer = encode(tombstone(entry.read_answer()))
    header = block.header._replace(
        application_ids=to_json([entry.application_id for entry in entries]),
        traces=to_json([entry.trace for entry in entries]),
        erasures=to_json(
            [(at, to_micros(each.erased_at)) for at, each in enumerate(entries) if each.erased_at]
        ),
    )
    connection.execute(
        update(log_blocks)
        .filter_by(id=block.id)
        .values(
            application_ids=header.application_ids,
            traces=header.traces,
            erasures=header.erasures,
            checksum=damage.checksum(header[:-1]),
            applicants=compress_array([entry.applicant for entry in entries]),
            answers=compress_array([entry.answer for entry in entries]),
        )
    )


def wipe_if_it_may_hold(connection: Connection, block_id: str, application_id: str | None) -> bool:
    """Wipes all that is personal in a damaged block, as it cannot be rewritten without one person."""
    # The id itself may be what is damaged, and then it is not as it was read.
    alike = log_blocks.c.id.like(block_id.replace("\N{REPLACEMENT CHARACTER}", "_"))
    found = map(StoredBlock._make, connection.execute(BLOCKS.where(alike)).all())
    block = next((each for each in found if each.id == block_id), None)
    if block is None or not _may_hold(block, application_id):
        return False
    connection.execute(update(log_blocks).where(alike).filter_by(checksum=block.checksum).values(_WIPED))
    logs.info("damaged_block_wiped", block=block_id)
    return True


def _may_hold(block: StoredBlock, application_id: str | None) -> bool:
    """Whether a damaged block may hold the application, going by whichever part is sound. None is anyone."""
    if not (block.applicants or block.answers):
        return False
    if application_id and block.header.is_sound:
        return application_id in orjson.loads(block.application_ids)
    if application_id and (answers := read_array(block.answers)):
        return any(orjson.loads(bytes(each))["application_id"] == application_id for each in answers)
    return True

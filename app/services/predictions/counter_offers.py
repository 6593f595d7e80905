"""Counter-offers: the nearest value of each adjustable field at which an applicant would be approved.

Nothing is stored. Each value is tried by scoring it, so the whole policy has its say.
"""

from contextlib import suppress
from dataclasses import replace

import orjson

from app.core.chunks import in_chunks
from app.core.decision.offers import round_values
from app.core.serving.inputs import InputField
from app.core.values import name_key
from app.errors import ConflictError, GoneError, NotFoundError
from app.schemas.answers import Prediction
from app.schemas.reviews import CounterOffer, CounterOffers
from app.schemas.scoring import VersionChoice
from app.services.audit_log.blocks import Entry
from app.services.keys import Caller
from app.services.predictions import access
from app.services.scoring import entrance
from app.services.scoring.model_cache import ModelCache
from app.services.scoring.scorer import Scorer
from app.store.database import Database

_VALUES_PER_TRY = 50


def counter_offers(
    database: Database, cache: ModelCache, prediction_id: str, caller: Caller
) -> CounterOffers:
    with database.read() as connection:
        entry = access.find(connection, prediction_id, caller)
    if entry.erased_at:
        raise GoneError("erased", "This applicant has been erased, so there is nothing to adjust.")
    scorer = cache.as_it_was(entry.block.version_id, entry.block.alias_change_id)
    # An offer is kept by whatever serves the alias now, if anything does.
    with suppress(NotFoundError, ConflictError):
        if entry.block.alias:
            scorer = cache.current(scorer.name, VersionChoice(alias=entry.block.alias))
    offers = []
    applicant = scorer.read_logged([entry.applicant], entry.block.formats)
    if scorer.policy and applicant.rows and entry.decision != "approve":
        fields = {field.name: field for field in scorer.fields}
        for name in filter(fields.__contains__, scorer.policy.adjustable):
            own = applicant.rows[0][scorer.binder.positions[name]]
            if isinstance(own, float) and (value := _nearest(scorer, entry, fields[name], own)) is not None:
                offers.append(CounterOffer(field=name, value=int(value) if value.is_integer() else value))
    return CounterOffers(version=scorer.number, items=offers)


def _nearest(scorer: Scorer, entry: Entry, field: InputField, own: float) -> float | None:
    read = {name_key(each.name) for each in scorer.fields if each is not field}
    others = {name: cell for name, cell in orjson.loads(entry.applicant).items() if name_key(name) in read}
    for values in in_chunks([own, *round_values(own, field.seen)], _VALUES_PER_TRY):
        trials = [replace(entry, applicant=orjson.dumps(others | {field.name: value})) for value in values]
        for value, result in zip(values, entrance.rescore(scorer, trials), strict=True):
            if isinstance(result, Prediction) and result.decision == "approve":
                return value
    return None

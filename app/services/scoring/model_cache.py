"""Finds what serves an alias or a version, and keeps a bounded number of models loaded."""

import threading
from collections import OrderedDict
from weakref import WeakValueDictionary

from sqlalchemy import func, select

from app.core.serving.model import Model
from app.errors import InvalidError
from app.schemas.scoring import VersionChoice
from app.services.models import aliases, artifacts, registry
from app.services.models.registry import CHAMPION, VersionRow
from app.services.scoring.scorer import Serving
from app.store import tables
from app.store.database import Database

# A loaded model takes up to about this many times its stored size, and never less than the floor.
_GROWTH, _FLOOR_BYTES = 8, 2**21


def choose(
    database: Database, name: str, choice: VersionChoice
) -> tuple[VersionRow, aliases.ChangeRow | None]:
    if choice.alias and choice.version:
        raise InvalidError("invalid_request", "Give `alias` or `version`, not both.")
    with database.read() as connection:
        if choice.version:
            return registry.find_ready(connection, name, choice.version), None
        change = aliases.find_live(connection, name, choice.alias or CHAMPION)
        return registry.find_ready(connection, name, change.version), change


class ModelCache:
    """Drops the least recently used. The newest model stays, whatever its size."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: OrderedDict[tuple[int, int | None], tuple[Serving, int]] = OrderedDict()
        self._models: WeakValueDictionary[str, Model] = WeakValueDictionary()
        self._changing = threading.Lock()
        self._loading = threading.Lock()

    def current(self, name: str, choice: VersionChoice) -> Serving:
        return self._serving(*choose(self._database, name, choice))

    def as_it_was(self, version_id: int, change_id: int | None) -> Serving:
        with self._database.read() as connection:
            version = registry.version_by_id(connection, version_id)
            change = connection.execute(select(tables.alias_changes).filter_by(id=change_id)).first()
        return self._serving(version, change)

    def _serving(self, version: VersionRow, change: aliases.ChangeRow | None) -> Serving:
        key = (version.id, change.id if change else None)
        with self._changing:
            # Erasing a record from a model changes its hash.
            if key in self._held and self._held[key][0].artifact_hash == version.artifact_hash:
                self._held.move_to_end(key)
                return self._held[key][0]
        with self._loading:
            model = self._models.get(version.artifact_hash) or artifacts.load(self._database, version.id)
            self._models[version.artifact_hash] = model
        serving = Serving(
            version, key[1], model, aliases.policy_for(version, change.chosen_policy if change else None)
        )
        self._hold(key, serving)
        return serving

    def _hold(self, key: tuple[int, int | None], serving: Serving) -> None:
        stored = select(func.length(tables.artifacts.c.content)).filter_by(version_id=serving.version_id)
        with self._database.read() as connection:
            size = max((connection.scalar(stored) or 0) * _GROWTH, _FLOOR_BYTES)
        budget = self._database.settings.model_cache_mb * 2**20
        with self._changing:
            for other, (held, _) in list(self._held.items()):
                if other[0] == serving.version_id and held.artifact_hash != serving.artifact_hash:
                    del self._held[other]
            self._held[key] = serving, size
            while len(self._held) > 1 and sum(size for _, size in self._held.values()) > budget:
                self._held.popitem(last=False)

"""Reading the changes to aliases. An alias's latest change is its present state."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, Select, func, select

from app.core.decision.policy import Policy
from app.schemas.policies import PolicyChoice
from app.schemas.registry import AliasAction
from app.store.tables import alias_changes

CHAMPION = "champion"
POLICY = TypeAdapter(Policy)


@dataclass(frozen=True)
class AliasChange:
    """A row of `alias_changes`. The version and the policy are None once the alias is removed."""

    id: int
    model_id: int
    alias: str
    action: AliasAction
    version: int | None
    policy: Policy | None
    # The part of the policy that the lender set, which outlasts a change of version.
    chosen_policy: PolicyChoice | None
    shadow: bool
    note: str | None
    created_at: datetime
    created_by: str

    @classmethod
    def of(cls, row: Row[*tuple[Any, ...]]) -> "AliasChange":
        policy = row.policy and POLICY.validate_python(row.policy)
        chosen = None if row.chosen_policy is None else PolicyChoice(**row.chosen_policy)
        return replace(cls(**row._asdict()), policy=policy, chosen_policy=chosen)


def by_id(connection: Connection, change_id: int | None) -> AliasChange | None:
    row = connection.execute(select(alias_changes).filter_by(id=change_id)).first()
    return AliasChange.of(row) if row else None


def latest(
    connection: Connection, model_id: int, alias: str, at: datetime | None = None
) -> AliasChange | None:
    changes = _newest_first(model_id, alias)
    if at:
        changes = changes.where(alias_changes.c.created_at <= at)
    row = connection.execute(changes.limit(1)).first()
    return AliasChange.of(row) if row else None


def live(connection: Connection, model_id: int) -> list[AliasChange]:
    """The present state of each alias that is in service."""
    last = select(func.max(alias_changes.c.id)).filter_by(model_id=model_id).group_by(alias_changes.c.alias)
    own = select(alias_changes).where(alias_changes.c.id.in_(last), alias_changes.c.version.is_not(None))
    return list(map(AliasChange.of, connection.execute(own.order_by(alias_changes.c.alias))))


def state_before(connection: Connection, now: AliasChange) -> AliasChange | None:
    """Looks past the changes that changed nothing, as a client's retry of a promotion does."""
    earlier = map(AliasChange.of, connection.execute(_newest_first(now.model_id, now.alias)).all())
    present = (now.version, now.policy, now.shadow)
    return next((each for each in earlier if (each.version, each.policy, each.shadow) != present), None)


def ids_of(model_id: int, alias: str) -> Select[int]:
    """A query for the ids of all the changes to one alias."""
    return select(alias_changes.c.id).filter_by(model_id=model_id, alias=alias)


def ids_by_role(model_id: int, shadow: bool) -> Select[int]:
    """A query for the ids of the changes under which answers were trials, or else decisions."""
    return select(alias_changes.c.id).filter_by(model_id=model_id, shadow=shadow)


def _newest_first(model_id: int, alias: str) -> Select[*tuple[Any, ...]]:
    return select(alias_changes).filter_by(model_id=model_id, alias=alias).order_by(alias_changes.c.id.desc())

"""Putting a version and a policy into service, and the record of every such change."""

from datetime import datetime
from itertools import islice
from typing import Any

import orjson
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection, Row, insert, select

from app.core.decision.policy import Policy
from app.core.values import fold
from app.errors import ConflictError, InvalidError, NotFoundError
from app.runtime.ttl_cache import wait_out_caches
from app.schemas.common import Page, PageQuery, invalid_fields, pointer
from app.schemas.registry import AliasRequest, AliasState, PolicyChoice
from app.services.audit_log import ids, reading
from app.services.keys import Caller
from app.services.models import registry
from app.services.models.registry import CHAMPION, VersionRow
from app.services.paging import page_of
from app.store.database import Database
from app.store.tables import alias_changes

ChangeRow = Row[*tuple[Any, ...]]

POLICY = TypeAdapter(Policy)
# A promotion is checked against this many of the alias's requests, among this many of the model's.
_RECENT_REQUESTS, _RECENT_WINDOW = 100, 10_000


def find_live(connection: Connection, name: str, alias: str) -> ChangeRow:
    latest = _latest(connection, registry.find_model(connection, name), alias)
    if latest and latest.version:
        return latest
    how = f'PUT /v1/models/{name}/aliases/{alias} {{"version": N}}'
    if alias == CHAMPION:
        raise ConflictError(
            "no_champion", f"`{name}` has no champion. An admin promotes a version with {how}."
        )
    raise NotFoundError("alias_not_found", f"`{name}` has no alias `{alias}`. An admin sets it with {how}.")


def get_alias(database: Database, name: str, alias: str, at: datetime | None = None) -> AliasState:
    with database.read() as connection:
        latest = _latest(connection, registry.find_model(connection, name), alias, at)
    if not (latest and latest.version):
        raise NotFoundError("alias_not_found", f"Nothing served `{alias}` of `{name}` at that time.")
    return _show(latest)


def list_aliases(database: Database, name: str) -> Page[AliasState]:
    with database.read() as connection:
        live = registry.live_aliases(connection, registry.find_model(connection, name))
    return Page(items=list(map(_show, live)), next_cursor=None)


def history(database: Database, name: str, query: PageQuery, newest_first: bool = False) -> Page[AliasState]:
    with database.read() as connection:
        own = select(alias_changes).filter_by(model_id=registry.find_model(connection, name))
        return page_of(connection, own, alias_changes.c.id, query, _show, newest_first)


def set_alias(database: Database, name: str, alias: str, request: AliasRequest, caller: Caller) -> AliasState:
    with database.write() as connection:
        latest = _latest(connection, registry.find_model(connection, name, lock=True), alias)
        version = registry.find_ready(connection, name, request.version)
        kept = latest.chosen_policy if latest else None
        chosen = kept if request.policy is None else checked_choice(request.policy, version)
        if latest and latest.version and not request.force:
            live = registry.find_version(connection, name, latest.version)
            _protect_callers(connection, live, version, alias)
        change = _record(connection, version, alias, "set", chosen, caller)
    wait_out_caches()
    return _show(change)


def crown_first(connection: Connection, version: VersionRow) -> None:
    if not _latest(connection, version.model_id, CHAMPION):
        _record(connection, version, CHAMPION, "first_version", None, Caller(version.created_by, "admin"))


def roll_back(database: Database, name: str, alias: str, from_version: int, caller: Caller) -> AliasState:
    with database.write() as connection:
        registry.find_model(connection, name, lock=True)
        if (live := find_live(connection, name, alias)).version != from_version:
            raise ConflictError("not_live", f"`{alias}` serves version {live.version}, not {from_version}.")
        before = _state_before(connection, live)
        if not (before and before.version):
            raise ConflictError("nothing_to_restore", f"`{alias}` served nothing before its last change.")
        # The version cannot tell this call from a retry of the last one, which it must not undo.
        if live.action == "rollback" and before.version == live.version:
            raise ConflictError(
                "already_rolled_back",
                f"The last change to `{alias}` was a rollback of its policy. To undo that, set the policy "
                f"with PUT /v1/models/{name}/aliases/{alias}.",
            )
        try:
            version = registry.find_ready(connection, name, before.version)
        except NotFoundError:
            raise ConflictError("nothing_to_restore", f"Version {before.version} has been deleted.") from None
        change = _record(connection, version, alias, "rollback", before.chosen_policy, caller)
    wait_out_caches()
    return _show(change)


def remove_alias(database: Database, name: str, alias: str, caller: Caller) -> None:
    with database.write() as connection:
        model_id = registry.find_model(connection, name, lock=True)
        find_live(connection, name, alias)
        removal = {"model_id": model_id, "alias": alias, "action": "remove", **caller.authorship()}
        connection.execute(insert(alias_changes).values(removal))
    wait_out_caches()


def checked_choice(choice: PolicyChoice, version: VersionRow) -> dict[str, Any]:
    """What the lender set, with features spelt as the version spells them."""
    if version.result["suggested_policy"] is None:
        raise InvalidError("not_a_credit_model", "Only a version trained with bad_labels takes a policy.")
    features = {fold(feature): feature for feature in version.result["features"]}
    if faults := [
        (pointer("policy", field), f"policy.{field} names `{name}`, which is no feature of this version.")
        for field in ("refer_if_missing", "reasons")
        for name in getattr(choice, field)
        if fold(name) not in features
    ]:
        raise invalid_fields("invalid_policy", faults)
    chosen = choice.model_dump(exclude_none=True)
    chosen["refer_if_missing"] = [features[fold(name)] for name in choice.refer_if_missing]
    chosen["reasons"] = {features[fold(name)]: wording for name, wording in chosen["reasons"].items()}
    return chosen


def policy_for(version: VersionRow, chosen: dict[str, Any] | None = None) -> Policy | None:
    suggested = version.result["suggested_policy"]
    try:
        return None if suggested is None else POLICY.validate_python(suggested | (chosen or {}))
    except ValidationError as error:
        details = (fault["msg"].removeprefix("Value error, ") for fault in error.errors())
        raise invalid_fields(
            "invalid_policy", [("/policy", f"policy: {detail}.") for detail in details]
        ) from None


def _record(
    connection: Connection,
    version: VersionRow,
    alias: str,
    action: str,
    chosen: dict[str, Any] | None,
    caller: Caller,
) -> ChangeRow:
    policy = policy_for(version, chosen)
    change = insert(alias_changes).values(model_id=version.model_id, alias=alias, action=action)
    change = change.values(version=version.number, chosen_policy=chosen, **caller.authorship())
    change = change.values(policy=policy and POLICY.dump_python(policy, mode="json"))
    return connection.execute(change.returning(alias_changes)).one()


def _state_before(connection: Connection, live: ChangeRow) -> ChangeRow | None:
    """Looks past the changes that changed nothing, as a client's retry of a promotion does."""
    other_version = alias_changes.c.version.is_distinct_from(live.version)
    other_policy = alias_changes.c.policy.is_distinct_from(live.policy)
    changes = select(alias_changes).filter_by(model_id=live.model_id, alias=live.alias)
    changes = changes.where(other_version | other_policy)
    return connection.execute(changes.order_by(alias_changes.c.id.desc()).limit(1)).first()


def _latest(
    connection: Connection, model_id: int, alias: str, at: datetime | None = None
) -> ChangeRow | None:
    changes = select(alias_changes).filter_by(model_id=model_id, alias=alias)
    if at:
        changes = changes.where(alias_changes.c.created_at <= at)
    return connection.execute(changes.order_by(alias_changes.c.id.desc()).limit(1)).first()


def _protect_callers(connection: Connection, live: VersionRow, version: VersionRow, alias: str) -> None:
    if live.result["bad_labels"] and not version.result["bad_labels"]:
        raise ConflictError(
            "not_a_credit_model",
            f"Version {version.number} was trained without bad_labels, so callers of `{alias}` would get no "
            "decisions. Train it with them, or set `force`.",
        )
    # Callers already send whatever the live version needs, or they would be failing now.
    if not (added := set(version.result["features"]) - set(live.result["features"])):
        return
    recent = reading.matching(connection, reading.Wanted(ids.span(version.model_id)), newest_first=True)
    own = (entry for entry in islice(recent, _RECENT_WINDOW) if entry.block.alias == alias)
    sent = [
        set(map(fold, orjson.loads(entry.applicant)))
        for entry in islice(own, _RECENT_REQUESTS)
        if not entry.erased_at
    ]
    if lacking := sorted(name for name in added if any(fold(name) not in fields for fields in sent)):
        raise ConflictError(
            "features_not_sent",
            f"Recent requests to `{alias}` lack {', '.join(f'`{name}`' for name in lacking)}, which version "
            f"{version.number} needs. Update the callers first, or set `force`.",
        )


def _show(change: ChangeRow) -> AliasState:
    return AliasState(**change._asdict(), changed_at=change.created_at, changed_by=change.created_by)

"""Putting a version and a policy into service, and the record of every such change."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from app.core.decision.policy import Policy
from app.errors import ConflictError, InvalidError, NotFoundError
from app.runtime.ttl_cache import wait_out_caches
from app.schemas.common import Page, PageQuery
from app.schemas.policies import PolicyChoice
from app.schemas.registry import AliasAction, AliasPatch, AliasRequest, AliasState, RollbackRequest
from app.services.keys import Caller
from app.services.models import alias_changes, policies, registry
from app.services.models.alias_changes import CHAMPION, AliasChange
from app.services.models.policies import PolicyMaker
from app.services.models.preconditions import Precondition
from app.services.models.promotion_checks import protect_callers
from app.services.models.registry import VersionRow
from app.services.paging import page_of
from app.store import tables
from app.store.database import Database


class _Setting(NamedTuple):
    """What an alias is to serve."""

    version: VersionRow
    policy: Policy | None
    chosen_policy: PolicyChoice | None = None
    shadow: bool = False


class Draft(NamedTuple):
    """What an edit of an alias starts from. `before` is what a rollback would restore."""

    change_id: int | None = None
    live: AliasState | None = None
    chosen_policy: PolicyChoice | None = None
    before: AliasState | None = None


def find_live(connection: Connection, name: str, alias: str) -> AliasChange:
    latest = alias_changes.latest(connection, registry.find_model(connection, name), alias)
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
        latest = alias_changes.latest(connection, registry.find_model(connection, name), alias, at)
    if not (latest and latest.version):
        raise NotFoundError("alias_not_found", f"Nothing served `{alias}` of `{name}` at that time.")
    return _show(latest)


def list_aliases(database: Database, name: str) -> Page[AliasState]:
    with database.read() as connection:
        live = alias_changes.live(connection, registry.find_model(connection, name))
    return Page(items=list(map(_show, live)), next_cursor=None)


def history(database: Database, name: str, query: PageQuery, newest_first: bool = False) -> Page[AliasState]:
    changes = tables.alias_changes
    with database.read() as connection:
        own = select(changes).filter_by(model_id=registry.find_model(connection, name))
        return page_of(
            connection, own, changes.c.id, query, lambda row: _show(AliasChange.of(row)), newest_first
        )


def draft(database: Database, name: str, alias: str) -> Draft:
    with database.read() as connection:
        latest = alias_changes.latest(connection, registry.find_model(connection, name), alias)
        if not (latest and latest.version):
            return Draft(latest.id if latest else None)
        before = alias_changes.state_before(connection, latest)
    restorable = _show(before) if before and before.version else None
    return Draft(latest.id, _show(latest), latest.chosen_policy, restorable)


def set_alias(
    database: Database,
    name: str,
    alias: str,
    request: AliasRequest | AliasPatch,
    caller: Caller,
    precondition: Precondition | None = None,
) -> AliasState:
    """A request's policy replaces the earlier one, and a patch's changes part of it."""
    makers: dict[int, PolicyMaker] = {}

    def propose(connection: Connection) -> _Setting:
        if isinstance(request, AliasPatch):
            latest: AliasChange | None = find_live(connection, name, alias)
        else:
            latest = alias_changes.latest(connection, registry.find_model(connection, name), alias)
        version = registry.find_ready(connection, name, request.version or (latest and latest.version) or 0)
        setting = _setting(
            makers.setdefault(version.id, PolicyMaker(database, version)), version, latest, request
        )
        if setting.shadow and alias == CHAMPION:
            raise InvalidError(
                "invalid_request", "The champion makes the decisions, so it cannot be a shadow."
            )
        if latest and latest.version and not request.force:
            protect_callers(
                connection, latest, version, setting.policy, may_drop_rules=isinstance(request, AliasPatch)
            )
        return setting

    # First without the lock, since scoring must not wait while a large model's profile is read.
    with database.read() as connection:
        propose(connection)
    with database.write() as connection:
        model_id = registry.find_model(connection, name, lock=True)
        if precondition and (done := precondition.check(database, connection, model_id, alias)):
            return _show(done)
        change = _record(connection, alias, "set", propose(connection), caller, request.note)
    wait_out_caches()
    return _show(change)


def crown_first(connection: Connection, version: VersionRow) -> None:
    if not alias_changes.latest(connection, version.model_id, CHAMPION):
        setting = _Setting(version, policies.suggested_policy(version))
        _record(connection, CHAMPION, "first_version", setting, Caller(version.created_by, "admin"))


def roll_back(
    database: Database,
    name: str,
    alias: str,
    request: RollbackRequest,
    caller: Caller,
    precondition: Precondition | None = None,
) -> AliasState:
    with database.write() as connection:
        model_id = registry.find_model(connection, name, lock=True)
        if precondition and (done := precondition.check(database, connection, model_id, alias)):
            return _show(done)
        if (live := find_live(connection, name, alias)).version != request.from_version:
            detail = f"`{alias}` serves version {live.version}, not {request.from_version}."
            raise ConflictError("not_live", detail)
        before = alias_changes.state_before(connection, live)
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
        setting = _Setting(version, before.policy, before.chosen_policy, before.shadow)
        change = _record(connection, alias, "rollback", setting, caller, request.note)
    wait_out_caches()
    return _show(change)


def remove_alias(database: Database, name: str, alias: str, caller: Caller) -> None:
    with database.write() as connection:
        model_id = registry.find_model(connection, name, lock=True)
        find_live(connection, name, alias)
        removal = {"model_id": model_id, "alias": alias, "action": "remove", **caller.authorship()}
        connection.execute(insert(tables.alias_changes).values(removal))
    wait_out_caches()


def _setting(
    maker: PolicyMaker, version: VersionRow, latest: AliasChange | None, request: AliasRequest | AliasPatch
) -> _Setting:
    chosen = latest.chosen_policy if latest else None
    if isinstance(request.policy, PolicyChoice):
        chosen = maker.checked(request.policy)
    elif request.policy:
        chosen = maker.checked(policies.patched(chosen, request.policy), kept=chosen)
    shadow = bool(latest and latest.shadow) if request.shadow is None else request.shadow
    return _Setting(version, maker.policy(chosen), chosen, shadow)


def _record(
    connection: Connection,
    alias: str,
    action: AliasAction,
    setting: _Setting,
    caller: Caller,
    note: str | None = None,
) -> AliasChange:
    change = insert(tables.alias_changes).values(
        model_id=setting.version.model_id,
        alias=alias,
        action=action,
        version=setting.version.number,
        policy=setting.policy and alias_changes.POLICY.dump_python(setting.policy, mode="json"),
        chosen_policy=policies.as_stored(setting.chosen_policy),
        shadow=setting.shadow,
        note=note,
        **caller.authorship(),
    )
    return AliasChange.of(connection.execute(change.returning(tables.alias_changes)).one())


def _show(change: AliasChange) -> AliasState:
    return AliasState(
        alias=change.alias,
        action=change.action,
        version=change.version,
        policy=policies.shown(change.policy) if change.policy else None,
        shadow=change.shadow,
        note=change.note,
        changed_at=change.created_at,
        changed_by=change.created_by,
    )

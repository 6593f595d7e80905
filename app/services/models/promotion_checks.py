"""What a change to a live alias must not do to its callers, unless it is forced."""

from itertools import islice

import orjson
from sqlalchemy import Connection

from app.core.decision.policy import Policy
from app.core.values import name_key
from app.errors import ConflictError
from app.services.audit_log import ids, reading
from app.services.models import registry
from app.services.models.alias_changes import AliasChange
from app.services.models.registry import VersionRow

# A promotion is checked against this many of the alias's requests.
_RECENT_REQUESTS = 100


def protect_callers(
    connection: Connection,
    live: AliasChange,
    version: VersionRow,
    policy: Policy | None,
    may_drop_rules: bool,
) -> None:
    """Refuses a change that would break the alias's callers, or that was probably not meant."""
    alias = live.alias
    if live.policy and not policy:
        raise ConflictError(
            "not_a_credit_model",
            f"Version {version.number} was trained without bad_labels, so callers of `{alias}` would get no "
            "decisions. Train it with them, or set `force`.",
        )
    if live.policy and live.policy.rules and policy and not (policy.rules or may_drop_rules):
        raise ConflictError(
            "rules_dropped",
            f"This policy has no rules, so it would drop all those of `{alias}`. Send them too, change part "
            "of the policy with PATCH, or set `force`.",
        )
    # Callers already send whatever is needed now, or they would be failing.
    before = _needed(registry.find_version(connection, version.model, live.version or 0), live.policy)
    if not (added := _needed(version, policy) - before):
        return
    own = reading.Wanted(ids.span(version.model_id), alias=alias)
    recent = islice(reading.matching(connection, own, newest_first=True, damaged=set()), _RECENT_REQUESTS)
    sent = [set(map(name_key, orjson.loads(entry.applicant))) for entry in recent if not entry.erased_at]
    if lacking := sorted(name for name in added if any(name_key(name) not in fields for fields in sent)):
        raise ConflictError(
            "features_not_sent",
            f"Recent requests to `{alias}` lack {', '.join(f'`{name}`' for name in lacking)}, which version "
            f"{version.number} needs under this policy. Update the callers first, or set `force`.",
        )


def _needed(version: VersionRow, policy: Policy | None) -> set[str]:
    return {*version.trained.required_fields, *(policy.fields if policy else ())}

"""From the policy that a lender writes to the one that a version serves under."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from app import expressions
from app.core.decision.policy import Policy, PolicyRule
from app.core.expressions import ExpressionError, FieldType, are_flags
from app.core.serving.inputs import raw_fields
from app.core.serving.model import Profile
from app.core.values import name_key
from app.errors import InvalidError
from app.schemas.common import invalid_fields, invalid_request, pointer
from app.schemas.policies import PolicyChoice, PolicyPatch, PolicyState, RuleChoice
from app.services.datasets import catalogue
from app.services.models import artifacts
from app.services.models.alias_changes import POLICY
from app.services.models.registry import VersionRow
from app.store.database import Database


class PolicyMaker:
    """Makes policies for one version. It reads the model's profile once, and only if a policy needs it."""

    def __init__(self, database: Database, version: VersionRow) -> None:
        self._database = database
        self._version = version
        self._loaded: tuple[Profile, dict[str, FieldType]] | None = None

    def checked(self, choice: PolicyChoice, kept: PolicyChoice | None = None) -> PolicyChoice:
        """With names spelt as the version spells them. Those of `kept` may belong to an earlier version."""
        trained = self._version.trained
        if trained.suggested_policy is None:
            raise InvalidError("not_a_credit_model", "Only a version trained with bad_labels takes a policy.")
        faults: list[tuple[str, str]] = []

        def speller(part: str, names: list[str], what: str) -> Callable[[str], str]:
            known = {name_key(name): name for name in (*(getattr(kept, part) if kept else ()), *names)}
            faults.extend(
                (pointer("policy", part), f"policy.{part} names `{name}`, which is {what}.")
                for name in getattr(choice, part)
                if name_key(name) not in known
            )
            return lambda name: known.get(name_key(name), name)

        no_feature = "no feature of this version"
        required = speller("refer_if_missing", [*trained.features, *trained.input_fields], no_feature)
        worded = speller("reasons", trained.features, no_feature)
        numbers = self._sent_numbers(self._rules(choice.rules)) if choice.adjustable else []
        adjustable = speller("adjustable", numbers, "no number that this version or a rule is sent")
        if faults:
            raise invalid_fields("invalid_policy", faults)
        spelt = {
            "refer_if_missing": list(map(required, choice.refer_if_missing)),
            "reasons": {worded(name): wording for name, wording in choice.reasons.items()},
            "adjustable": list(dict.fromkeys(map(adjustable, choice.adjustable))),
        }
        return choice.model_copy(update=spelt)

    def policy(self, choice: PolicyChoice | None) -> Policy | None:
        """The version's suggestion, with the lender's choice over it. None for a plain classifier."""
        if (suggested := self._version.trained.suggested_policy) is None:
            return None
        data = suggested.model_dump() | (as_stored(choice) or {})
        if choice and choice.rules:
            rules = self._rules(choice.rules)
            data |= {
                "rules": rules,
                "fields": raw_fields([rule.when for rule in rules], self._profile.derived),
            }
        data["grades"] = sorted(data.get("grades", ()), key=lambda grade: grade["below"])
        try:
            return POLICY.validate_python(data)
        except ValidationError as error:
            details = (fault["msg"].removeprefix("Value error, ") for fault in error.errors())
            raise invalid_fields(
                "invalid_policy", [("/policy", f"policy: {detail}.") for detail in details]
            ) from None

    def _rules(self, choices: list[RuleChoice]) -> list[PolicyRule]:
        known, rules = dict(self._load()[1]), []
        for at, choice in enumerate(choices):
            try:
                when = expressions.parse(choice.when, known, want="condition", allow_unknown=True)
            except ExpressionError as error:
                fault = (pointer("policy", "rules", at, "when"), f"Rule {choice.code}: {error.detail}")
                raise invalid_fields("invalid_policy", [fault]) from None
            # A field that training never saw has the spelling and type that its first use gives it.
            known |= {name: kind for name, kind in when.fields.items() if known.get(name, "any") == "any"}
            rules.append(PolicyRule(when, choice.then, choice.code, choice.text))
        return rules

    def _sent_numbers(self, rules: list[PolicyRule]) -> list[str]:
        ruled = raw_fields([rule.when for rule in rules], self._profile.derived)
        numbers = [feature.name for feature in self._profile.inputs if feature.is_number]
        return numbers + [name for name, kind in ruled.items() if kind == "number"]

    @property
    def _profile(self) -> Profile:
        return self._load()[0]

    def _load(self) -> tuple[Profile, dict[str, FieldType]]:
        """The profile, and the type of each field that the version knows of."""
        if self._loaded is None:
            profile = artifacts.load_profile(self._database, self._version.id)
            with self._database.read() as connection:
                columns = catalogue.by_id(connection, self._version.dataset_id).columns
            types: dict[str, Any] = {column.name: column.type for column in columns}
            types |= {name: expression.type for name, expression in profile.derived.items()}
            flags = [each for each in (*profile.features, *profile.sources) if are_flags(each.categories)]
            self._loaded = profile, types | {each.name: "flag" for each in flags}
        return self._loaded


def suggested_policy(version: VersionRow) -> Policy | None:
    """What scoring by version number uses."""
    cutoffs = version.trained.suggested_policy
    return Policy(cutoffs.approve_below, cutoffs.decline_above) if cutoffs else None


def patched(choice: PolicyChoice | None, patch: PolicyPatch) -> PolicyChoice:
    changes = patch.model_dump(exclude_unset=True, exclude={"reasons"})
    data = as_stored(choice) or {}
    if changes.get("points"):
        changes["points"] = data.get("points", {}) | changes["points"]
    if "reasons" in patch.model_fields_set:
        changes["reasons"] = (
            None if patch.reasons is None else _merged(data.get("reasons", {}), patch.reasons)
        )
    try:
        return PolicyChoice(**{part: value for part, value in (data | changes).items() if value is not None})
    except ValidationError as error:
        raise invalid_request(error) from None


def _merged(wordings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    changed = set(map(name_key, changes))
    kept = {name: wording for name, wording in wordings.items() if name_key(name) not in changed}
    return kept | {name: wording for name, wording in changes.items() if wording is not None}


def as_stored(choice: PolicyChoice | None) -> dict[str, Any] | None:
    if choice is None:
        return None
    return {part: value for part, value in choice.model_dump().items() if value is not None}


def shown(policy: Policy) -> PolicyState:
    data = POLICY.dump_python(policy, mode="json", exclude={"fields"})
    return PolicyState(**data | {"rules": [rule | {"when": rule["when"]["text"]} for rule in data["rules"]]})

"""Finding the columns that give the outcome away, and then the others of their kind."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from app.core.evaluation import Tally, auc
from app.core.training.leaks.evidence import gives_outcome_away, marks, surely_reaches
from app.core.training.leaks.names import look_alikes, sounds_like_afterwards
from app.core.training.leaks.pairs import Correlations, leak_together
from app.core.training.lookup import listed
from app.core.training.signals import Signal
from app.errors import InvalidError

# An honest model of real loans can reach 0.98, but only by drawing on many features.
_MODEL_AUC = 0.995
_NARROW_MODEL_AUC = 0.98
_NARROW_FEATURES, _NARROW_SHARE = 3, 0.8
_MODEL_SHARE = 0.9
_MINOR_IMPORTANCE = 0.05
# No proof by itself, but enough beside a telling name or a tie to a leak.
_STRONG_AUC = 0.75
_TIED = 0.2
_CLEAR_LEAD = 0.1


class LeakSearch:
    """Both checks raise `outcome_leak`. Suspects are listed in `file_order`."""

    def __init__(
        self, signals: Mapping[str, Signal], allowed: Collection[str], file_order: Sequence[str]
    ) -> None:
        self._order = file_order
        self._allowed = allowed
        self._signals = {name: signal for name, signal in signals.items() if name not in allowed}

    def check_columns(self) -> None:
        found = {name: why for name in self._signals if (why := self._alone(name))}
        self._stop_for(found | self._in_pairs(found))

    def check_model(self, tallies: Sequence[Tally], importances: Mapping[str, float]) -> None:
        ranked = sorted(importances, key=lambda name: -importances[name])
        narrow = sum(importances[name] for name in ranked[:_NARROW_FEATURES]) >= _NARROW_SHARE
        if not surely_reaches(tallies, _NARROW_MODEL_AUC if narrow else _MODEL_AUC):
            return
        leaders: list[str] = []
        for name in ranked:
            explained = sum(importances[leader] for leader in leaders)
            if leaders and (explained >= _MODEL_SHARE or importances[name] < _MINOR_IMPORTANCE):
                break
            leaders.append(name)
        # With an allowed leak at work, a model that knows the outcome is what the user asked for.
        if not any(name in self._allowed for name in leaders):
            self._stop_for(dict.fromkeys(leaders, f"carries a model with an AUC of {auc(tallies):.3f}"))

    @cached_property
    def _correlations(self) -> Correlations:
        return Correlations(self._signals)

    def _alone(self, name: str) -> str | None:
        if why := gives_outcome_away(self._signals[name]):
            return why
        if sounds_like_afterwards(name) and (self._is_strong(name) or self._marks_some_bad_loans(name)):
            return "follows the outcome closely, and is named like something that happens after lending"
        return None

    def _in_pairs(self, known: Collection[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for first, second in self._correlations.closest():
            if first in known or second in known:
                continue
            if leak_together(self._signals[first], self._signals[second]):
                partners = {first: second, second: first}
                # The amount lent is innocent, so where one of the two stands out it takes the blame alone.
                blamed = [name for name, partner in partners.items() if self._stands_out(name, partner)]
                for name in blamed or partners:
                    found.setdefault(name, f"gives the outcome away when set against {partners[name]!r}")
        return found

    def _accomplice(self, name: str, leaks: Collection[str]) -> str | None:
        """Where some columns leak, weaker signs are enough to suspect another."""
        if self._marks_some_bad_loans(name):
            return "has values that almost only bad loans have"
        if self._is_strong(name):
            partner = max(leaks, key=lambda leak: self._correlations.between(name, leak))
            if self._correlations.between(name, partner) >= _TIED:
                return f"follows the outcome closely, and moves with {partner!r}"
        return "is named like something that happens after lending" if sounds_like_afterwards(name) else None

    def _is_strong(self, name: str) -> bool:
        return surely_reaches(self._signals[name].tallies, _STRONG_AUC)

    def _marks_some_bad_loans(self, name: str) -> bool:
        return marks(self._signals[name].good, self._signals[name].bad, at_least=0.02, times=20)

    def _stands_out(self, name: str, partner: str) -> bool:
        lead = self._signals[name].strength - max(self._signals[partner].strength, 0.5)
        return lead >= _CLEAR_LEAD or sounds_like_afterwards(name)

    def _stop_for(self, found: Mapping[str, str]) -> None:
        if not found:
            return
        evidence = dict(found)
        for name in self._signals:
            if name not in found and (why := self._accomplice(name, found)):
                evidence[name] = why
        for suspect in list(evidence):
            for name in look_alikes(suspect, self._signals):
                evidence.setdefault(name, f"is named like {suspect!r}")
        suspects = [name for name in self._order if name in evidence]
        example = next(iter(found))
        raise InvalidError(
            "outcome_leak",
            f"These columns seem to have been filled in after the loan was made: "
            f"{listed(suspects, most=len(suspects))}. For example, {example!r} {found[example]}. A model "
            "that uses them validates well and is useless on new applicants. Add them to ignore (or drop "
            "them from features), or name in allow_leaks any that is known when a person applies.",
            suspects=suspects,
            evidence={name: evidence[name] for name in suspects},
        )

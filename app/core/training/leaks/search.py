"""Finding the columns that give the outcome away, and then the others of their kind."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from app.core.evaluation import Tally, auc
from app.core.training.leaks.evidence import gives_outcome_away, leans, marks, surely_reaches
from app.core.training.leaks.names import look_alikes, sounds_like_afterwards, sounds_like_repayments
from app.core.training.leaks.pairs import Correlations, add_up_to, filled_together, gap_auc
from app.core.training.lookup import listed
from app.core.training.signals import Signal
from app.errors import InvalidError

# An honest model of real loans can reach 0.98, but only by drawing on many features.
_MODEL_AUC = 0.995
_NARROW_MODEL_AUC = 0.98
_NARROW_FEATURES, _NARROW_SHARE = 3, 0.8
_MODEL_SHARE = 0.9
_MINOR_IMPORTANCE = 0.05
_PAIR_AUC = 0.93
# No proof by itself, but enough beside a telling name or a correlation with a leak.
_STRONG_AUC = 0.75
# Enough where the name says that the column holds the loan's own repayments.
_REPAYMENTS_AUC = 0.6
_CORRELATED, _CLOSELY_CORRELATED = 0.2, 0.5
_CLEAR_LEAD, _SOME_LEAD = 0.1, 0.05
_MAX_PARTNERS = 10
_MARKS = "has values that almost only bad loans have"


class LeakSearch:
    """Looks for leaks among `features`. `made_from` has the fields behind each derived one.

    `signals` also covers those fields. Both checks raise `outcome_leak`. Evidence is a phrase that follows
    the column's name.
    """

    def __init__(
        self,
        signals: Mapping[str, Signal],
        allowed: Collection[str],
        features: Sequence[str],
        made_from: Mapping[str, Collection[str]],
    ) -> None:
        self._features = [name for name in features if name not in allowed]
        self._allowed = allowed
        self._made_from = made_from
        self._signals = {name: signal for name, signal in signals.items() if name not in allowed}

    def suspects(self) -> dict[str, str]:
        """The evidence against each suspect that the columns show without a model, the strongest first."""
        found = {name: why for name in self._signals if (why := self._alone(name))}
        # What is made from a leak would show it again beside its other, innocent, ingredients.
        tainted = [name for name, fields in self._made_from.items() if not found.keys().isdisjoint(fields)]
        found |= self._in_pairs({*found, *tainted})
        found |= {
            name: why for name in self._signals if name not in found and (why := self._repayments(name))
        }
        return self._with_relatives(found)

    def check_columns(self) -> None:
        self._stop_for(self.suspects())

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
            found = dict.fromkeys(leaders, f"carries a model with an AUC of {auc(tallies):.3f}")
            self._stop_for(self._with_relatives(found))

    @cached_property
    def _correlations(self) -> Correlations:
        return Correlations(self._signals)

    def _alone(self, name: str) -> str | None:
        signal = self._signals[name]
        if why := gives_outcome_away(signal):
            return why
        if not sounds_like_afterwards(name):
            return None
        named = "and is named like something that happens after lending"
        if self._is_strong(name):
            return f"{self._follows(name)}, {named}"
        return f"{_MARKS}, {named}" if self._marks_some_bad_loans(name) else None

    def _in_pairs(self, known: Collection[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for first, second in self._correlations.closest():
            if first in known or second in known:
                continue
            if area := gap_auc(self._signals[first], self._signals[second], _PAIR_AUC):
                partners = {first: second, second: first}
                # The amount lent is innocent, so where one of the two stands out it takes the blame alone.
                blamed = [name for name, partner in partners.items() if self._stands_out(name, partner)]
                for name in blamed or partners:
                    found.setdefault(name, _against(partners[name], area))
        return found

    def _repayments(self, name: str) -> str | None:
        """Repayments so far say little about young loans, and most beside the amount that was lent."""
        if not sounds_like_repayments(name):
            return None
        named, signal = "and is named like the loan's own repayments", self._signals[name]
        partners = [each for each in self._correlations.partners(name) if not sounds_like_afterwards(each)]
        best, partner = 0.0, ""
        for each in partners[:_MAX_PARTNERS]:
            area = gap_auc(signal, self._signals[each], _REPAYMENTS_AUC) or 0.0
            if area > max(best, signal.strength, self._signals[each].strength + _SOME_LEAD):
                best, partner = area, each
        if best:
            return f"{_against(partner, best)}, {named}"
        return f"{self._follows(name)}, {named}" if surely_reaches(signal.tallies, _REPAYMENTS_AUC) else None

    def _with_relatives(self, found: Mapping[str, str]) -> dict[str, str]:
        """Where some columns leak, weaker signs are enough to suspect another. Only features are listed."""
        if not found:
            return {}
        evidence = dict(found)
        evidence |= {
            name: why
            for name in self._signals
            if name not in found and (why := self._weaker_sign(name, found))
        }
        alike = {name for suspect in evidence for name in look_alikes(suspect, self._signals)}
        named = [name for name in self._signals if name in alike or sounds_like_afterwards(name)]
        for _ in range(2):  # a relative may have relatives of its own
            evidence |= {
                name: f"{why}, and is named like {'a suspect' if name in alike else 'a later event'}"
                for name in named
                if name not in evidence and (why := self._slight_sign(name, evidence))
            }
        for name, fields in self._made_from.items():
            if leaks := [field for field in evidence if field in fields]:
                evidence.setdefault(name, f"is derived from {leaks[0]!r}, which {evidence[leaks[0]]}")
        return {name: why for name, why in evidence.items() if name in self._features}

    def _weaker_sign(self, name: str, leaks: Collection[str]) -> str | None:
        if self._marks_some_bad_loans(name):
            return _MARKS
        if self._is_strong(name) and (leak := self._moves_with(name, leaks, _CORRELATED)):
            return f"{self._follows(name)}, and moves with {leak!r}"
        for leak in leaks:
            for whole in self._correlations.partners(name)[:_MAX_PARTNERS]:
                if add_up_to(self._signals[name], self._signals[leak], self._signals[whole]):
                    return f"is {whole!r} less {leak!r}"
        return None

    def _slight_sign(self, name: str, suspects: Collection[str]) -> str | None:
        signal = self._signals[name]
        if leans(signal):
            return "differs between good and bad loans beyond chance"
        if leak := self._moves_with(name, suspects, _CLOSELY_CORRELATED):
            return f"moves with {leak!r}"
        leak = next((each for each in suspects if filled_together(signal, self._signals[each])), None)
        return None if leak is None else f"is filled in for the same loans as {leak!r}"

    def _moves_with(self, name: str, others: Collection[str], at_least: float) -> str | None:
        closest = max(others, key=lambda other: self._correlations.between(name, other))
        return closest if self._correlations.between(name, closest) >= at_least else None

    def _follows(self, name: str) -> str:
        return f"follows the outcome with an AUC of {self._signals[name].strength:.2f}"

    def _is_strong(self, name: str) -> bool:
        return surely_reaches(self._signals[name].tallies, _STRONG_AUC)

    def _marks_some_bad_loans(self, name: str) -> bool:
        return marks(self._signals[name].good, self._signals[name].bad, at_least=0.02, times=20)

    def _stands_out(self, name: str, partner: str) -> bool:
        lead = self._signals[name].strength - max(self._signals[partner].strength, 0.5)
        return lead >= _CLEAR_LEAD or sounds_like_afterwards(name)

    def _stop_for(self, evidence: Mapping[str, str]) -> None:
        if not evidence:
            return
        suspects = [name for name in self._features if name in evidence]
        example = next(iter(evidence))
        raise InvalidError(
            "outcome_leak",
            f"These columns seem to have been filled in after the loan was made: "
            f"{listed(suspects, limit=len(suspects))}. For example, {example!r} {evidence[example]}. A model "
            "that uses them validates well and is useless on new applicants. Add them to ignore (or drop "
            "them from features), or name in allow_leaks any that is known when a person applies.",
            suspects=suspects,
            evidence={name: evidence[name] for name in suspects},
        )


def _against(partner: str, area: float) -> str:
    return f"predicts the outcome with an AUC of {area:.2f} when set against {partner!r}"

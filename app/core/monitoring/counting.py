"""Counting logged predictions from their traces, month by month."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from operator import itemgetter

from app.core.decision.policy import Decision, Policy
from app.core.evaluation import Tally
from app.core.monitoring.significance import MIN_PREDICTIONS
from app.core.serving import traces
from app.core.serving.features import BAND_NAMES
from app.core.serving.model import Profile
from app.core.serving.traces import ABOVE, BELOW, MISSING, UNSEEN

# The character after a trace that says how the loan ended.
GOOD_MARK, BAD_MARK, PENDING_MARK, NO_MARK = "g", "b", "p", " "
# It has ended, but the version learnt from it.
SEEN_MARK = "s"
_MARKS = GOOD_MARK + BAD_MARK + PENDING_MARK + SEEN_MARK

# A month with more distinct scores keeps 12 bits of each, which moves its AUC by less than 0.0001.
_MAX_SCORES, _COARSE_DIGITS = 20_000, 6


class Counts:
    """Traces, each followed by its outcome's mark, counted by character at each place."""

    def __init__(self, profile: Profile) -> None:
        outside_bands = MISSING + UNSEEN + BELOW + ABOVE
        by_feature = [BAND_NAMES[: len(feature.counts)] + outside_bands for feature in profile.features]
        self._alphabets = {
            traces.DECISION: "ard",
            traces.SCORE_BAND: BAND_NAMES[: len(profile.score_bands.counts)],
            **dict(enumerate([*by_feature, _MARKS], traces.FIRST_FEATURE)),
        }
        self.width = max(self._alphabets) + 1
        self._digits = traces.PROBABILITY
        self.total = 0
        self.places: dict[int, Counter[str]] = defaultdict(Counter)
        self.scores: dict[str, Counter[str]] = {GOOD_MARK: Counter(), BAD_MARK: Counter()}
        # Predictions by the `approve_below` and `decline_above` that decided them.
        self.cutoffs: Counter[tuple[float, float]] = Counter()
        # Those that the score would have approved, and a rule did not.
        self.stopped_by_rules = 0
        # Approved loans whose outcome has yet to be reported, going by other months.
        self.unreported = 0

    def add(self, marked: Sequence[str], policy: Policy | None) -> None:
        """Counts predictions that one policy decided."""
        if policy:
            self.cutoffs[policy.approve_below, policy.decline_above] += len(marked)
            self.stopped_by_rules += _stopped_by_rules(marked, policy)
        self.total += len(marked)
        joined = "".join(marked)
        for place, alphabet in self._alphabets.items():
            column = joined[place :: self.width]
            self.places[place].update({name: column.count(name) for name in alphabet if name in column})
        for mark, scores in self.scores.items():
            ended = compress(marked, map(mark.__eq__, joined[self.width - 1 :: self.width]))
            scores.update(map(itemgetter(self._digits), ended))
        self._bound_scores()

    def merge(self, other: "Counts") -> None:
        self.total += other.total
        self.cutoffs.update(other.cutoffs)
        self.stopped_by_rules += other.stopped_by_rules
        self.unreported += other.unreported
        for place, counts in other.places.items():
            self.places[place].update(counts)
        for mark, scores in other.scores.items():
            self.scores[mark].update(scores)
        self._bound_scores()

    def tallies(self) -> list[Tally]:
        good, bad = self.scores[GOOD_MARK], self.scores[BAD_MARK]
        return [
            (traces.read_probability(key), good.get(key, 0), bad.get(key, 0)) for key in good.keys() | bad
        ]

    def decided(self, decision: Decision) -> int:
        return self.places[traces.DECISION][decision[0]]

    def marked(self, marks: str) -> int:
        """How many have one of these marks."""
        return sum(self.places[self.width - 1][mark] for mark in marks)

    @property
    def still_open(self) -> int:
        return self.marked(PENDING_MARK) + self.unreported

    def _bound_scores(self) -> None:
        if self._digits == traces.PROBABILITY and sum(map(len, self.scores.values())) > _MAX_SCORES:
            self._digits = slice(self._digits.start, self._digits.start + _COARSE_DIGITS)
            for mark, scores in self.scores.items():
                self.scores[mark] = coarse = Counter[str]()
                for digits, count in scores.items():
                    coarse[digits[:_COARSE_DIGITS]] += count


def count_by_month(
    profile: Profile, policies: Mapping[str, Policy | None], chunks: Iterable[Iterable[str]]
) -> dict[str, Counts]:
    """Each text is the key of the policy that decided, then the trace, then the mark."""
    counted: dict[str, Counts] = defaultdict(lambda: Counts(profile))
    start = -Counts(profile).width
    month_end = start + traces.MONTH.stop
    for chunk in chunks:
        groups = defaultdict(list)
        for text in chunk:
            groups[text[:month_end]].append(text[start:])
        for key, marked in groups.items():
            counted[marked[0][traces.MONTH]].add(marked, policies.get(key[: -traces.MONTH.stop]))
    _estimate_unreported([each for each in counted.values() if each.decided("approve")])
    return {f"{month[:4]}-{month[4:]}": counted[month] for month in sorted(counted)}


def added(profile: Profile, parts: Iterable[Counts]) -> Counts:
    whole = Counts(profile)
    for part in parts:
        whole.merge(part)
    return whole


def _stopped_by_rules(marked: Sequence[str], policy: Policy) -> int:
    """Under a policy with no rules, only a warning stops an approval, and that is a sign of drift."""
    if not (policy.rules or policy.refer_if_missing):
        return 0
    refused = (each[traces.PROBABILITY] for each in marked if each[traces.DECISION] != "a")
    return sum(policy.decide(traces.read_probability(digits)) == "approve" for digits in refused)


def _estimate_unreported(months: Sequence[Counts]) -> None:
    """Not every approval becomes a loan. The month with the most outcomes for each shows how many do."""
    large = [each for each in months if each.decided("approve") >= MIN_PREDICTIONS] or months
    taken_up = min(max((each.marked(_MARKS) / each.decided("approve") for each in large), default=0), 1)
    for each in months:
        each.unreported = max(round(taken_up * each.decided("approve")) - each.marked(_MARKS), 0)

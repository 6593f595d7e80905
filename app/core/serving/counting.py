"""Counting logged predictions from their traces, month by month."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from operator import itemgetter

from app.core.evaluation import Tally
from app.core.serving import traces
from app.core.serving.features import BAND_NAMES
from app.core.serving.model import Profile
from app.core.serving.traces import ABOVE, BELOW, MISSING, UNSEEN

# The character after a trace that says how the loan ended.
GOOD_MARK, BAD_MARK, PENDING_MARK, NO_MARK = "g", "b", "p", " "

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
            **dict(enumerate([*by_feature, GOOD_MARK + BAD_MARK + PENDING_MARK], traces.FIRST_FEATURE)),
        }
        self._width = max(self._alphabets) + 1
        self._digits = traces.PROBABILITY
        self.total = 0
        self.places: dict[int, Counter[str]] = defaultdict(Counter)
        self.scores: dict[str, Counter[str]] = {GOOD_MARK: Counter(), BAD_MARK: Counter()}

    def add(self, marked: Sequence[str]) -> None:
        self.total += len(marked)
        joined = "".join(marked)
        for place, alphabet in self._alphabets.items():
            column = joined[place :: self._width]
            self.places[place].update({name: column.count(name) for name in alphabet if name in column})
        for mark, scores in self.scores.items():
            ended = compress(marked, map(mark.__eq__, joined[self._width - 1 :: self._width]))
            scores.update(map(itemgetter(self._digits), ended))
        self._bound_scores()

    def merge(self, other: "Counts") -> None:
        self.total += other.total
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

    def pending(self) -> int:
        return self.places[self._width - 1][PENDING_MARK]

    def _bound_scores(self) -> None:
        if self._digits == traces.PROBABILITY and sum(map(len, self.scores.values())) > _MAX_SCORES:
            self._digits = slice(self._digits.start, self._digits.start + _COARSE_DIGITS)
            for mark, scores in self.scores.items():
                self.scores[mark] = coarse = Counter[str]()
                for digits, count in scores.items():
                    coarse[digits[:_COARSE_DIGITS]] += count


def count_by_month(profile: Profile, chunks: Iterable[Iterable[str]]) -> dict[str, Counts]:
    counted: dict[str, Counts] = defaultdict(lambda: Counts(profile))
    for chunk in chunks:
        months = defaultdict(list)
        for marked in chunk:
            months[marked[traces.MONTH]].append(marked)
        for month, marked_traces in months.items():
            counted[month].add(marked_traces)
    return {f"{month[:4]}-{month[4:]}": counted[month] for month in sorted(counted)}

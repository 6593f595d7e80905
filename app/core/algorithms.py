"""The algorithms. The choices in the API, its documentation and the command line follow from this list."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from app.core import forest, id3, knn, scorecard
from app.core.learner import Learner, Params, Preset, Progress, Sample


class LearnerPackage(Protocol):
    """What an algorithm's package exposes."""

    def fit(self, sample: Sample, preset: Preset, params: Params, progress: Progress, /) -> Learner: ...

    def load(self, data: dict[str, Any], /) -> Learner:
        """The model whose `to_data` this was."""

    def check_params(self, params: Params, /) -> object:
        """Refuses whatever can be refused without seeing the data."""

    @property
    def Params(self) -> type[Any]:  # noqa: N802
        """The names and types of the settings that it takes."""


@dataclass(frozen=True)
class AlgorithmInfo:
    package: LearnerPackage
    title: str
    description: str
    # It scores its own training records more surely than new applicants.
    remembers_records: bool = False


ALGORITHMS: Mapping[str, AlgorithmInfo] = {
    "id3": AlgorithmInfo(id3, "Decision tree", "One tree, which reads as rules."),
    "knn": AlgorithmInfo(
        knn, "Nearest neighbours", "A vote among the most similar past loans.", remembers_records=True
    ),
    "scorecard": AlgorithmInfo(
        scorecard, "Scorecard", "Points for a few bands of each feature, which add up to the score."
    ),
    "forest": AlgorithmInfo(forest, "Forest", "Many trees: the most accurate.", remembers_records=True),
}

if TYPE_CHECKING:
    Algorithm = str
else:
    Algorithm = Literal[tuple(ALGORITHMS)]

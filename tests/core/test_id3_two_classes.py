import pytest

from app.core import forest, id3
from app.core.id3.splitting import Splitter
from app.core.id3.two_classes import TwoClassSplitter
from tests.core import tree_samples


@pytest.mark.parametrize(
    ("algorithm", "preset", "params"),
    [
        (id3, "textbook", {}),
        (id3, "textbook", {"group_categories": True, "min_leaf": 7}),
        (id3, "auto", {"guide_trees": 2}),
        (forest, "auto", {"trees": 4}),
    ],
)
def test_the_search_for_two_classes_grows_the_same_tree_as_the_general_one(
    monkeypatch, algorithm, preset, params
):
    samples = [tree_samples.awkward(1), tree_samples.loans(500, monotone={"debt_ratio": 1})]

    def grown():
        return [tree_samples.fit(sample, preset, algorithm, **params).to_data() for sample in samples]

    quick = grown()
    monkeypatch.setattr(TwoClassSplitter, "best", Splitter.best)
    assert quick == grown()

import json

import pytest

from app.core.learner import BAD, GOOD
from tests.core.knn_samples import METRICS, fit, sample_of
from tests.core.learners import columns_of, reloaded, rows_of


@pytest.mark.parametrize("preset", ["textbook", "auto"])
@pytest.mark.parametrize("metric", METRICS)
class TestErasure:
    @pytest.fixture
    def sample(self):
        rows = [["ab"[n % 2], float(n % 9), float(n % 2)] for n in range(60)]
        rows += [["lighthouse", 987654.321, 0.9999999999999999], ["barge", 1.0, 1.0], ["barge", 2.0, 1.0]]
        ids = [*map(str, range(60)), "Ada/1", "Bo", "Cy"]
        return sample_of(rows, [int(n % 3 == 1) for n in range(63)], ids)

    @pytest.fixture
    def model(self, sample, preset, metric):
        model = fit(sample, preset, metric=metric)
        model.set_reference([values[58:] for values in columns_of(sample)])
        return reloaded(model)

    def test_nothing_that_only_the_erased_person_had_remains(self, model):
        assert "lighthouse" in json.dumps(model.to_data())
        stored = json.dumps(model.without(["Ada/1"], {}).to_data())
        for trace in ("Ada/1", "lighthouse", "987654", "0.9999999999999999"):
            assert trace not in stored

    def test_a_shared_category_goes_with_the_last_person_who_had_it(self, model):
        fewer = reloaded(model.without(["Bo"], {}))
        assert "barge" in json.dumps(fewer.to_data())
        assert "barge" not in json.dumps(fewer.without(["Cy"], {}).to_data())

    def test_the_others_keep_their_distances(self, model, sample):
        ids, matrix = model.distances()
        fewer = reloaded(model.without(["Ada/1", "Bo", "Cy", "nobody"], {}))
        assert (model.records, fewer.records) == (63, 60)
        assert fewer.distances() == (ids[:60], [row[:60] for row in matrix[:60]])
        assert fewer.neighbours(rows_of(sample)[0], 1)[0][1] == 0

    @pytest.mark.parametrize("left", [0, 1])
    def test_it_still_answers_with_fewer_than_k_records(self, model, sample, left):
        fewer = reloaded(model.without(sample.ids[left:], {}))
        row = rows_of(sample)[60]
        assert sum(fewer.estimate(row, 0).probabilities) == pytest.approx(1)
        assert len(fewer.neighbours(row, 5)) == len(fewer.distances()[0]) == left


def test_a_reference_applicant_leaves_no_band_of_their_own_behind():
    sample = sample_of([[0.0], [50.0], [100.0], [100.0]], [GOOD, GOOD, BAD, BAD])
    model = fit(sample, k=1)
    model.set_reference([[0.0, 50.0]])
    assert model.without(["r00000"], {}).to_data()["reference"] == [[(64, 1.0)]]

from unittest import mock

import pytest

from app.demo import loan_book
from app.services.models import training
from app.services.models.training import train
from tests.harness.client import QUICK


@pytest.fixture(scope="session")
def loans(api):
    """A dataset's name. No test changes it."""
    return api.upload(list(loan_book.loans(1500)), id_column=loan_book.ID)["name"]


@pytest.fixture(scope="session")
def _train_once():
    """Stands in for `train` where the table and the request never change."""
    results = []

    def train_once(*arguments):
        if not results:
            results.append(train(*arguments))
        return results[0]

    return train_once


@pytest.fixture
def model(api, loans, _train_once):
    """A new credit model's name: a small tree, as champion."""
    with mock.patch.object(training, "train", _train_once):
        return api.train(loans, **QUICK)["model"]

import pytest

from app.demo import loan_book
from tests.harness.client import QUICK


@pytest.fixture(scope="session")
def loans(api):
    """A dataset's name. No test changes it."""
    return api.upload(list(loan_book.loans(1500)), id_column=loan_book.ID)["name"]


@pytest.fixture
def model(api, loans):
    """A new credit model's name: a small tree, as champion."""
    return api.train(loans, **QUICK)["model"]

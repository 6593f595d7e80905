from contextlib import ExitStack

import pytest

from tests.harness.client import new_name
from tests.pages.visitor import Visitor


@pytest.fixture
def visit(server):
    """Gives a visitor, signed in with a new key if a role is named."""
    with ExitStack() as stack:

        def new_visitor(role=None):
            visitor = stack.enter_context(Visitor(server))
            if role:
                visitor.key = server.api.ok("POST", "/v1/keys", json={"name": new_name(role), "role": role})
                assert visitor.sign_in(visitor.key["key"]).status_code == 303
            return visitor

        yield new_visitor


@pytest.fixture(scope="session")
def credit(api):
    """The name of a model whose champion is a small tree, and whose version 2 is k-NN."""
    tree = api.train_on_loans(date_column="issued", protected=["region"])
    features = ["bureau_score", "debt_ratio"]
    api.train_on_loans(100, model=tree["model"], algorithm="knn", preset="textbook", features=features)
    return tree["model"]

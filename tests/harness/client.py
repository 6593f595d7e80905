"""An HTTP client with the steps that most tests take."""

import csv
import io
import uuid
from pathlib import Path

import httpx

from app.demo import loan_book

CREDIT = {"target": loan_book.TARGET, "bad_labels": [loan_book.BAD_LABEL]}
# Trains a tree without tuning it, for tests whose subject is something else.
QUICK = {**CREDIT, "params": {"min_leaf": 10, "max_leaves": 16, "shrinkage": 30, "guide_trees": 0}}
# Tunes k-NN on few features, for tests that must catch a training under way: a second for 800 loans.
BRIEF = {**CREDIT, "algorithm": "knn", "features": ["bureau_score", "debt_ratio", "income"]}


def new_name(stem="t"):
    """Tests share a server, so each names its own datasets and models."""
    return f"{stem}-{uuid.uuid4().hex[:10]}"


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def as_body(table):
    """From a path, text, bytes or a list of rows."""
    if isinstance(table, Path):
        return table.read_bytes()
    return as_csv(table) if isinstance(table, list) else table


def refusal(response, status, code=None):
    """Checks that the answer is this problem, and gives it."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["code"] == (code or problem["code"]), problem
    return problem


class Api(httpx.Client):
    def __init__(self, url, key, transport=None):
        self.key = key
        # All traffic is plain HTTP on loopback, and loading certificates takes longer than most tests.
        super().__init__(
            verify=False,
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=330,
            transport=transport,
        )

    def ok(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.status_code in (200, 201, 204), response.text
        return response.json() if response.content else None

    def read(self, path, **params):
        return self.ok("GET", path, params=params)

    def upload(self, table, name=None, **params):
        path = f"/v1/datasets/{name or new_name('data')}"
        return self.ok("PUT", path, content=as_body(table), params={"wait": 300, **params})

    def train(self, dataset, model=None, **request):
        """`dataset` is a name or what `upload` gave."""
        name = dataset["name"] if isinstance(dataset, dict) else dataset
        path = f"/v1/models/{model or new_name('model')}/versions"
        return self.ok("POST", path, json={"dataset": name, **request}, params={"wait": 300})

    def train_on_loans(self, count=600, name=None, **request):
        """A credit model on a new dataset from the synthetic loan book."""
        dataset = self.upload(list(loan_book.loans(count)), name, id_column=loan_book.ID)
        return self.train(dataset, **(CREDIT if "algorithm" in request else QUICK) | request)

    def promote(self, model, version, alias="champion", **request):
        return self.ok("PUT", f"/v1/models/{model}/aliases/{alias}", json={"version": version, **request})

    def try_score(self, model, applicant, application_id=None, headers=None, **params):
        body = {"applicant": applicant} | (
            {} if application_id is None else {"application_id": application_id}
        )
        return self.post(f"/v1/models/{model}/predictions", json=body, params=params, headers=headers)

    def score(self, model, applicant, application_id=None, headers=None, **params):
        response = self.try_score(model, applicant, application_id, headers, **params)
        assert response.status_code == 200, response.text
        return response.json()

    def score_batch(self, model, table, headers=None, **params):
        path = f"/v1/models/{model}/predictions/batch"
        return self.ok("POST", path, content=as_body(table), params=params, headers=headers)["predictions"]

    def report_outcomes(self, model, outcomes):
        rows = [
            {"application_id": application, "outcome": outcome} for application, outcome in outcomes.items()
        ]
        return self.ok("POST", f"/v1/models/{model}/outcomes", json=rows)

    def everything(self, path, **params):
        """All the pages of a list."""
        page = self.read(path, **params)
        items = page["items"]
        while page["next_cursor"]:
            page = self.read(path, **params, cursor=page["next_cursor"])
            items += page["items"]
        return items

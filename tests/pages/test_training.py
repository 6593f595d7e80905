import pytest

from app.demo import loan_book
from tests.harness.client import as_csv, new_name
from tests.pages.visitor import Page


def upload(visitor, content, status=200, file_name="loans.csv", **typed):
    files = {"file": (file_name, content)}
    return visitor.press(visitor.open("/ui/datasets"), "Upload", typed, status, files=files)


def test_an_upload_shows_how_it_was_read(visit, api):
    analyst, name = visit("analyst"), new_name()
    content = b"rate;opened;end\n1,5;31/01/2024;good\n2,25;01/02/2024;bad\nkein;02/02/2024;bad\n"
    for _ in range(2):
        page = upload(analyst, content, file_name=f"{name} (1).csv", missing="kein")
    assert api.read(f"/v1/datasets/{name}-1")["rows"] == 3
    assert "rate Number With a decimal comma 1 2 1.5 2.25" in page.text
    assert "opened Date Day first" in page.text
    taken = upload(analyst, b"a,b\n1,2\n", 422, name=f"{name}-1")
    assert "Use a new name. " in taken.text


def test_a_file_that_cannot_be_read_leaves_the_form_and_nothing_else(visit, api):
    name = new_name()
    page = upload(visit("analyst"), b"a,b\n1,2\n", 422, name=name, id_column="loan")
    assert ("Nothing was stored" in page.text, page.fields_of("Upload")["id_column"]) == (True, "loan")
    assert api.get(f"/v1/datasets/{name}").status_code == 404


def test_an_upload_needs_the_forms_token_and_keeps_to_the_limit(visit, start):
    files, name = {"file": ("a.csv", b"a,b\n1,2\n")}, new_name()
    analyst = visit("analyst")
    assert analyst.post("/ui/datasets", data={"name": name, "token": "x"}, files=files).status_code == 403
    analyst.open(f"/ui/datasets/{name}", 404)
    api = start(max_upload_bytes=2000).api
    for size in (2001, 100_000):
        refused = api.post("/ui/datasets", files={"file": ("a.csv", b"a" * size)})
        assert (refused.status_code, "limit of 2,000 bytes" in Page(refused).text) == (413, True)


@pytest.mark.both_databases
def test_the_reviewed_columns_are_what_is_trained_and_only_once(start):
    server = start(worker=False)
    api, rows = server.api, list(loan_book.loans(300))
    rows = [row | {"recovered": 90 * (row["status"] == "default")} for row in rows]
    api.put("/v1/datasets/book?wait=0", content=as_csv([*rows, rows[0] | {"status": "running"}]))
    server.run_jobs()

    def press(page, button, typed=(), status=200):
        address, fields = page.pressing(button)
        response = api.post(address, data=fields | dict(typed), follow_redirects=True)
        assert response.status_code == status, Page(response).text
        return Page(response)

    outcomes = Page(api.get("/ui/datasets/book/train?target=status"))
    assert "are bad loans" in press(outcomes, "Review the columns", status=422).text
    marks = {"outcome.default": "bad", "outcome.repaid": "good", "derived": "share = amount / income"}
    review = press(outcomes, "Review the columns", marks)
    for told in ("recovered Suspected leak It ", "loan_id Identifier", "issued Date", "share Feature"):
        assert told in review.text
    chosen = {"use.channel": "out", "use.home": "protected", "algorithm": "all", "loss_ratio": "3,5"}
    assert "can hold only letters" in press(review, "Train", chosen | {"model": "a b"}, 422).text
    for _ in range(2):
        assert press(review, "Train", chosen).response.url.path == "/ui/models/book"
    asked = [version["request"] for version in api.everything("/v1/models/book/versions")]
    assert [each["algorithm"] for each in asked] == ["id3", "knn", "scorecard", "forest"]
    assert {"share", "income"} <= set(asked[0]["features"])
    assert {"recovered", "channel", "home", "loan_id"}.isdisjoint(asked[0]["features"])
    assert ("home" in asked[0]["protected"], asked[0]["loss_ratio"]) == (True, 3.5)
    again = Page(api.get("/ui/datasets/book/train?model=book&version=3")).fields_of("Train")
    assert again.items() >= (marks | chosen | {"algorithm": "scorecard", "loss_ratio": "3.5"}).items()


def test_training_again_keeps_what_the_form_has_no_field_for(visit, api):
    monotone = {"income": "decreasing", "amount": "increasing"}
    first = api.train_on_loans(100, monotone=monotone, ignore=["chan*"], bad_labels=["DEFAULT"])
    analyst, model = visit("analyst"), first["model"]
    form = analyst.open(analyst.open(f"/ui/models/{model}").link("Train again…"))
    analyst.press(form, "Train", {"use.amount": "out"})
    asked = api.read(f"/v1/models/{model}/versions/2")["request"]
    assert (asked["params"], asked["monotone"]) == (first["request"]["params"], {"income": "decreasing"})
    assert asked["features"] == [name for name in first["features"] if name != "amount"]

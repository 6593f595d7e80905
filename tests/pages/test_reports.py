import gzip
import re
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import pytest

from app.demo import loan_book
from app.web.pages.tree_picture import MAX_NODES
from tests.data import TEXTBOOK
from tests.harness.client import CREDIT, as_csv, new_name, refusal
from tests.pages.visitor import Page

RELEASES = sorted((Path(__file__).parents[1] / "releases").glob("*.sqlite.gz"))
SVG = "{http://www.w3.org/2000/svg}"
ALWAYS = {"summary", "data", "features", "sign_off"}
CREDIT_PARTS = ALWAYS | {"policy", "fairness", "reasons"}


def picture(api, version):
    response = api.get(f"/v1/models/{version['model']}/versions/{version['version']}/tree.svg")
    assert response.headers["content-type"] == "image/svg+xml"
    return ElementTree.fromstring(response.content)


def texts(svg):
    return [each.text for each in svg.iter(f"{SVG}text")]


def report_of(visitor, version):
    return visitor.open(f"/ui/models/{version['model']}/versions/{version['version']}")


def test_a_report_gives_the_figures_of_the_api(visit, api, credit):
    version, rules = (api.read(f"/v1/models/{credit}/versions/1{part}") for part in ("", "/rules"))
    page = report_of(visit("analyst"), version)
    assert page.sections == CREDIT_PARTS | {"performance", "out_of_time", "tree", "rules"}
    assert f"AUC {version['validation']['auc']:.3f}" in page.text
    assert "Left out: protected region" in page.text
    assert version["artifact_hash"] in page.text
    for rule in rules["rules"] + rules["stops"]:
        premise = " and ".join(condition["text"] for condition in rule["conditions"])
        assert f"{premise} {rule['counts']['default']} of {rule['records']}" in page.text
    assert rules["stops"]
    assert "bureau_score Risk falls with it" in page.text
    held_out = api.read(f"/v1/models/{credit}/versions/1/report")["decisions"][0]
    assert (
        f"Approved {(held_out['good'] + held_out['bad']) / version['validation']['records']:.1%}" in page.text
    )


def test_a_report_never_changes(visit, api):
    version, analyst = api.train_on_loans(200, algorithm="scorecard"), visit("analyst")
    model = version["model"]

    def printed():
        return report_of(analyst, version).text.partition("AUC")[2]

    before, table = printed(), api.read(f"/v1/models/{model}/versions/1/points")
    assert f"{table['base_points']} base points" in before
    assert all(band["band"] in before for feature in table["features"] for band in feature["bands"])
    more = as_csv(list(loan_book.loans(20, seed=5))) + b"\nTotal\n"
    api.ok("POST", f"/v1/datasets/{version['dataset']}/records", content=more)
    api.promote(model, 1, policy={"approve_below": 0.01, "points": {"base_score": 700}})
    assert printed().replace(" Show the points on the scale of champion", "") == before
    scaled = analyst.open(f"/ui/models/{model}/versions/1", alias="champion")
    assert f"{table['base_points'] + 100} base points" in scaled.text


def test_a_report_has_only_the_parts_that_its_version_has(visit, api):
    analyst = visit("analyst")
    five = api.upload(TEXTBOOK / "five_applicants.csv", id_column="Name")
    textbook = report_of(analyst, api.train(five, target="Risk", bad_labels=["Poor"], algorithm="knn"))
    assert textbook.sections == CREDIT_PARTS | {"neighbours"}
    for told in (
        "has not been validated",
        "Mary High Low Yes Poor",
        "John 2 1 0 3 2",
        "So Sue has 4 voters and John has 4 voters.",
        "Sue Good (0), Fred Poor (1), John Poor (1), Peter Good (1) 50.0% Refer",
    ):
        assert told in textbook.text

    loans = api.upload(list(loan_book.loans(150)), id_column=loan_book.ID)
    forest = api.train(loans, **CREDIT, algorithm="forest", params={"trees": 3})
    assert report_of(analyst, forest).sections == CREDIT_PARTS | {"performance"}
    plain = report_of(analyst, api.train(loans, target="home", preset="textbook", date_column="issued"))
    assert plain.sections == ALWAYS | {"performance", "out_of_time", "tree", "rules"}
    assert "Accuracy" in plain.text
    stump = report_of(analyst, api.train(loans, **CREDIT, params={"max_leaves": 1}))
    assert "with 1 leaf," in stump.text


@pytest.mark.both_databases
def test_a_leak_stop_leads_back_to_the_columns(visit, api):
    rows = [row | {"recovered": 90 * (row["status"] == "default")} for row in loan_book.loans(300)]
    model, dataset = new_name(), api.upload(rows)["name"]
    refusal(
        api.post(f"/v1/models/{model}/versions", json={"dataset": dataset, **CREDIT}), 422, "outcome_leak"
    )
    analyst = visit("analyst")
    assert "Failed Outcome leak" in analyst.open(f"/ui/models/{model}").text
    stopped = analyst.open(f"/ui/models/{model}/versions/1")
    why = api.read(f"/v1/models/{model}/versions/1")["error"]["evidence"]["recovered"]
    assert f"recovered {why}" in stopped.text
    review = analyst.open(stopped.link("Review the columns"))
    assert f"Your choice recovered Suspected leak It {why}." in review.text
    assert review.fields_of("Train").items() >= {"use.recovered": "out", "model": model}.items()


def test_a_queued_version_says_that_it_waits(start):
    server = start(worker=False)
    server.api.put("/v1/datasets/days?wait=0", content=(TEXTBOOK / "play_tennis.csv").read_bytes())
    server.run_jobs()
    server.api.post("/v1/models/play/versions?wait=0", json={"dataset": "days", "target": "Play"})
    assert "None yet Report of version 1" in Page(server.api.get("/ui")).text
    assert "Queued" in Page(server.api.get("/ui/models/play")).text
    assert "Waiting for its turn" in Page(server.api.get("/ui/models/play/versions/1")).text


@pytest.mark.both_databases
def test_a_model_shows_what_is_live_and_what_was(visit, api):
    version = api.train_on_loans(60)
    api.promote(version["model"], 1, policy={"approve_below": 0.07, "decline_above": 0.255})
    api.promote(version["model"], 1, "trial")
    api.ok("DELETE", f"/v1/models/{version['model']}/aliases/trial")
    analyst = visit("analyst")
    live, _, history = analyst.open(f"/ui/models/{version['model']}").text.partition("History")
    assert "champion Version 1 Approve below 7%, decline above 25.5%" in live
    assert "trial" not in live
    assert history.index("trial Remove") < history.index("champion First version")
    assert "differs from the suggested" in report_of(analyst, version).text


def test_the_picture_has_a_row_for_each_node(api, credit):
    version = api.train(api.upload(TEXTBOOK / "play_tennis.csv", id_column="Day"), target="Play")
    svg = picture(api, version)
    assert len(list(svg.iter(f"{SVG}circle"))) == 8
    assert (
        svg.get("viewBox") == f"0 0 {svg.get('width')} {svg.get('height')}"
    )  # or a browser shrinks it to fit
    drawn = "|".join(filter(None, texts(svg)))
    assert "Outlook = Overcast|4 of 4|100.0%|Yes" in drawn
    assert drawn.endswith("Anyone else stops here|9 of 14|64.3%|Yes")
    refusal(api.get(f"/v1/models/{credit}/versions/2/tree.svg"), 409, "wrong_algorithm")


def test_a_huge_tree_gives_a_bounded_picture_and_report(visit, api):
    rows = [
        {"shop": f"s{at % 40}", "item": f"i{at // 40}", "sold": (at + at // 40) % 2} for at in range(2000)
    ]
    version = api.train(api.upload(rows), target="sold", preset="textbook", features=["shop", "item"])
    svg = picture(api, version)
    assert len(list(svg.iter(f"{SVG}circle"))) == MAX_NODES
    assert any(text.endswith("branches not drawn") for text in filter(None, texts(svg)))
    assert "These are 200 of 2,000" in report_of(visit("analyst"), version).text


def test_a_files_text_stays_text(visit, api):
    column, west, bell = "<i>area</i>", 'R&D "west" <2y\\', "</text><script>\a"
    rows = [{column: (west, bell)[at % 2], "end": ("<b>ok", "<b>no")[at % 2]} for at in range(60)]
    version = api.train(api.upload(rows), target="end", bad_labels=["<b>no"], preset="textbook")
    assert {f"{column} = {west}", f"{column} = </text><script>\\x07"} <= set(texts(picture(api, version)))

    analyst, model = visit("analyst"), version["model"]
    logged = api.score(model, {column: west, "<script>": ["<b>"]}, "<script>")
    tried = analyst.try_applicant(model, {column: bell})
    assert {west, bell} <= {option["value"] for option in tried.each("option")}
    assert "Decision Decline" in tried.text
    for page in (report_of(analyst, version), tried, analyst.open(f"/ui/predictions/{logged['id']}")):
        assert west in page.text
        assert column in page.text
        assert not page.each("script")
        assert "<b>ok" not in page.response.text


def test_monitoring_shows_the_month_in_which_applicants_changed(start, calendar):
    year = datetime.now(UTC).year + 1
    server = start()
    api = server.api
    model = api.train_on_loans()["model"]

    def page(**query):
        return Page(api.get(f"/ui/models/{model}/monitoring", params=query))

    assert "no logged predictions" in page().text
    for month, more_debt in ((1, 0), (2, 20)):
        calendar.go_to(datetime(year, month, 15, tzinfo=UTC))
        rows = list(loan_book.loans(300, seed=month))
        api.score_batch(model, [row | {"debt_ratio": row["debt_ratio"] + more_debt} for row in rows])
    api.report_outcomes(model, {row["loan_id"]: row["status"] for row in rows})
    calendar.go_to(datetime(year, 3, 15, tzinfo=UTC))
    api.score_batch(model, list(loan_book.loans(5, seed=3)))
    alarms, shown = api.read(f"/v1/models/{model}/monitoring")["alarms"], page()
    assert "debt_ratio" in [alarm["feature"] for alarm in alarms]
    assert all(alarm["detail"].replace("`", "") in shown.text for alarm in alarms)
    charts = "".join(re.findall('<svg[^>]*class="chart".*?</svg>', shown.response.text, re.DOTALL))
    assert (f"{year}-02" in charts, f"{year}-03" in charts) == (True, False)
    january = page(since="", until=f"{year}-02-01").text
    assert "Predictions 300" in january
    assert "Major shift" not in january


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_page_opens_on_the_data_of_an_earlier_release(start, tmp_path, release):
    (tmp_path / "old.db").write_bytes(gzip.decompress(release.read_bytes()))
    api = start(f"sqlite:///{tmp_path}/old.db").api
    waiting, seen = ["/ui"], set()
    while waiting:
        address = waiting.pop()
        # One of each kind is enough, but for the reports.
        if (kind := re.sub(r"(?<=/predictions/).*|(?<=\?).*", "", address)) not in seen:
            seen.add(kind)
            response = api.get(address)
            assert response.status_code == 200, (address, response.text)
            links = (link["href"].partition("#")[0] for link in Page(response).each("a"))
            waiting += (link for link in links if link.startswith("/ui"))
    assert {"policy", "referrals", "monitoring", "train?", "1", "2"} <= {kind.split("/")[-1] for kind in seen}

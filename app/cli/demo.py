"""Fills the throwaway database of `loanleaf serve --demo`."""

import io
import json
import secrets
from importlib.resources import files
from typing import Any

import click
from pydantic import SecretStr

from app.demo import EXAMPLE_APPLICANT, loan_book
from app.schemas.datasets import FileOptions, ImportOptions
from app.schemas.keys import KeyRequest
from app.schemas.policies import PolicyChoice
from app.schemas.registry import AliasRequest
from app.schemas.reviews import ReviewRequest
from app.schemas.scoring import BatchOptions
from app.schemas.training import TrainingRequest
from app.services import keys
from app.services.datasets import imports
from app.services.jobs import runner
from app.services.keys import Caller
from app.services.models import aliases, training
from app.services.predictions import outcomes, reviews
from app.services.scoring import batches
from app.services.scoring.entrance import ScoringRequest
from app.settings import Settings, load_settings
from app.store.database import Database

_DEMO = Caller("demo", "admin")
_LOANS, _APPLICATIONS, _FINISHED, _REVIEWED = 3000, 1500, 900, 30
_DERIVED = {"loan_to_income": "amount / income"}
_POLICY = {
    "rules": [
        {
            "when": "bureau_score < 560",
            "then": "decline",
            "code": "K1",
            "text": "Your bureau score is under 560.",
        },
        {
            "when": "loan_to_income > 0.48",
            "then": "refer",
            "code": "R1",
            "text": "The loan is large for your income.",
        },
    ],
    "grades": [
        {"grade": "A", "below": 0.05, "terms": {"rate": 6.9, "limit": 40000}},
        {"grade": "B", "below": 0.12, "terms": {"rate": 9.9, "limit": 25000}},
        {"grade": "C", "below": 1, "terms": {"rate": 14.9, "limit": 15000}},
    ],
    "adjustable": ["amount"],
}


def settings_in(folder: str) -> Settings:
    settings = load_settings()
    key = settings.admin_key or SecretStr(f"demo_{secrets.token_urlsafe(18)}")
    return settings.model_copy(
        update={"database_url": SecretStr(f"sqlite:///{folder}/demo.sqlite"), "admin_key": key}
    )


def load(database: Database) -> None:
    """Says on standard error what it is doing, as training takes some seconds."""
    textbook = files("app.demo")
    _import(database, "five-applicants", textbook.joinpath("five_applicants.csv").read_bytes(), "Name")
    neighbours = {"target": "Risk", "bad_labels": ["Poor"], "algorithm": "knn"}
    _train(database, "five-applicants", "five-applicants", **neighbours, preset="textbook")
    _import(database, "play-tennis", textbook.joinpath("play_tennis.csv").read_bytes(), "Day")
    _train(database, "play-tennis", "play-tennis", target="Play", preset="textbook")

    _import(database, "loans", _loan_book(_LOANS, seed=0), loan_book.ID)
    credit = {"target": loan_book.TARGET, "bad_labels": [loan_book.BAD_LABEL], "derived": _DERIVED}
    _train(database, "credit", "loans", **credit, date_column=loan_book.DATE)
    for algorithm in ("knn", "forest", "scorecard"):
        _train(database, "credit", "loans", **credit, algorithm=algorithm)
    champion = AliasRequest(version=1, policy=PolicyChoice.model_validate(_POLICY), note="The demo's policy.")
    aliases.set_alias(database, "credit", "champion", champion, _DEMO)
    aliases.set_alias(database, "credit", "challenger", AliasRequest(version=2, shadow=True), _DEMO)

    click.echo("Scoring applications, and reporting how the loans ended.", err=True)
    request, answers = ScoringRequest(_DEMO, "credit", BatchOptions()), io.BytesIO()
    batches.score_file(
        database, request, io.BytesIO(_loan_book(_APPLICATIONS, seed=1)), answers, as_csv=False
    )
    _conclude(database, json.loads(answers.getvalue())["predictions"][:_FINISHED])
    for role in ("scorer", "underwriter"):
        keys.create_key(database, KeyRequest(name=f"sample-{role}", role=role), _DEMO)


def _conclude(database: Database, answers: list[dict[str, Any]]) -> None:
    """Reviews some of the referrals. As at a lender, only the loans that were made get an outcome."""
    made = {each["application_id"] for each in answers if each["decision"] == "approve"}
    referred = [each for each in answers if each["decision"] == "refer"][:_REVIEWED]
    for answer in referred:
        review = ReviewRequest(decision="approve", note="A synthetic review: the income was confirmed.")
        if answer["decided_by"] == "score":
            note = "A synthetic review: the income could not be confirmed."
            review = ReviewRequest(decision="decline", note=note, reasons=["Your income is unverified."])
        else:
            made.add(answer["application_id"])
        reviews.add(database, answer["id"], review, _DEMO)
    ended = [loan for loan in loan_book.loans(_FINISHED, seed=1) if loan[loan_book.ID] in made]
    outcomes.report(database, "credit", io.BytesIO(json.dumps(ended).encode()), FileOptions(), _DEMO)


def invitation(database: Database, address: str) -> str:
    assert database.settings.admin_key
    # A key that the user chose may be in use elsewhere, so it is not printed.
    key = (
        "$LOANLEAF_ADMIN_KEY" if load_settings().admin_key else database.settings.admin_key.get_secret_value()
    )
    body = json.dumps({"application_id": "A-1001", "applicant": EXAMPLE_APPLICANT})
    return (
        f"  Key:      {key}\n\nThe loans are synthetic, and nothing is kept when you stop. Score one:\n\n"
        f"curl {address}/v1/models/credit/predictions -H \"Authorization: Bearer {key}\" -d '{body}'\n"
    )


def _loan_book(count: int, seed: int) -> bytes:
    text = io.StringIO()
    loan_book.write_csv(text, count, seed)
    return text.getvalue().encode()


def _import(database: Database, name: str, content: bytes, id_column: str) -> None:
    started = imports.start_import(
        database, name, io.BytesIO(content), ImportOptions(id_column=id_column), _DEMO
    )
    runner.see_through(database, started.job_id)


def _train(database: Database, model: str, dataset: str, **request: Any) -> None:
    click.echo(f"Training {model} ({request.get('algorithm', 'id3')}).", err=True)
    started = training.start_training(database, model, TrainingRequest(dataset=dataset, **request), _DEMO)
    runner.see_through(database, started.job_id)

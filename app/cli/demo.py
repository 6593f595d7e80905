"""Fills the throwaway database of `loanleaf serve --demo`."""

import io
import json
import secrets
from importlib.resources import files
from typing import Any

from pydantic import SecretStr

from app.demo import EXAMPLE_APPLICANT, loan_book
from app.schemas.datasets import FileOptions, ImportOptions
from app.schemas.keys import KeyRequest
from app.schemas.registry import AliasRequest
from app.schemas.scoring import BatchOptions
from app.schemas.training import TrainingRequest
from app.services import keys
from app.services.datasets import imports
from app.services.jobs import runner
from app.services.keys import Caller
from app.services.models import aliases, training
from app.services.predictions import outcomes
from app.services.scoring import batches
from app.services.scoring.entrance import ScoringRequest
from app.settings import Settings, load_settings
from app.store.database import Database

_DEMO = Caller("demo", "admin")
_LOANS, _APPLICATIONS, _FINISHED = 5000, 1500, 900


def settings_in(folder: str) -> Settings:
    settings = load_settings()
    key = settings.admin_key or SecretStr(f"demo_{secrets.token_urlsafe(18)}")
    return settings.model_copy(
        update={"database_url": SecretStr(f"sqlite:///{folder}/demo.sqlite"), "admin_key": key}
    )


def load(database: Database) -> None:
    _import(
        database, "five-applicants", files("app.demo").joinpath("five_applicants.csv").read_bytes(), "Name"
    )
    _train(
        database,
        "five-applicants",
        "five-applicants",
        target="Risk",
        bad_labels=["Poor"],
        algorithm="knn",
        preset="textbook",
    )
    _import(database, "play-tennis", files("app.demo").joinpath("play_tennis.csv").read_bytes(), "Day")
    _train(database, "play-tennis", "play-tennis", target="Play", preset="textbook")

    _import(database, "loans", _loan_book(_LOANS, seed=0), loan_book.ID)
    credit = {"target": loan_book.TARGET, "bad_labels": [loan_book.BAD_LABEL]}
    _train(database, "credit", "loans", **credit, date_column=loan_book.DATE)
    _train(database, "credit", "loans", **credit, algorithm="knn")
    _train(database, "credit", "loans", **credit, algorithm="forest", params={"trees": 30})
    aliases.set_alias(database, "credit", "challenger", AliasRequest(version=2), _DEMO)

    request, applications = ScoringRequest(_DEMO, "credit", BatchOptions()), _loan_book(_APPLICATIONS, seed=1)
    batches.score_file(database, request, io.BytesIO(applications), io.BytesIO(), as_csv=False)
    outcomes.report(database, "credit", io.BytesIO(_loan_book(_FINISHED, seed=1)), FileOptions(), _DEMO)
    keys.create_key(database, KeyRequest(name="sample-scorer", role="scorer"), _DEMO)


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
    started = training.start_training(database, model, TrainingRequest(dataset=dataset, **request), _DEMO)
    runner.see_through(database, started.job_id)

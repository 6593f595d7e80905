"""What `loanleaf train` prints."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from app.cli import main
from app.runtime import processes

FILE = Path(__file__).with_name("files") / "zero_one_labels.csv"


@pytest.fixture
def summary(sqlite_url, monkeypatch):
    monkeypatch.setattr(processes, "tune_garbage_collection", lambda: None)

    def printed(*flags):
        arguments = ["train", str(FILE), "--model", "risk", "--target", "status", "--bad", "1", *flags]
        result = CliRunner().invoke(main, arguments, env={"LOANLEAF_DATABASE_URL": sqlite_url})
        assert result.exit_code == 0, result.output
        return " ".join(result.stdout.split())

    return printed


def test_the_summary_counts_good_and_bad_loans_and_lists_what_was_found(summary):
    text = summary("--derived", "stretched = debt_ratio >= 50", "--special-codes", "inc*=-9")
    assert "209 good (status 0), 91 bad (status 1)" in text
    assert "(91 of 300 went bad)" in text
    assert "Derived stretched = debt_ratio >= 50" in text
    assert "Risk rises with: debt_ratio" in text
    assert "Codes income (-9)" in text


def test_a_scorecards_summary_has_its_points_table(summary):
    assert "Points Good Bad Bad rate Base points" in summary("--algorithm", "scorecard")

"""On the command line, advice names the command's own flags."""

import re
import shlex

import pytest
from click.testing import CliRunner

from app.cli import main
from app.cli.advice import with_flags


@pytest.mark.parametrize(
    ("command", "message", "advice"),
    [
        ("train", "Set day_first=true or day_first=false.", "Set --day-first or --month-first."),
        ("train", 'Use type="a \\"b\\":text".', "Use --type 'a \"b\":text'."),
        ("train", "Say in good_labels, or check bad_labels.", "Say in --good, or check --bad."),
        ("train", "Update the callers, or set `force`.", "Update the callers, or set --force."),
        (
            "train",
            "Set sheet to one. Name each with missing.",
            "Set --sheet to one. Name each with --missing.",
        ),
        ("train", "Add them to ignore (or drop them).", "Add them to --ignore (or drop them)."),
        ("score", "Set delimiter or header_row.", "Set --delimiter or --header-row."),
        ("score", "Score with `explain=true` to see.", "Score with --explain to see."),
        ("train", "Rows with missing values in \"id_column\", 'bad_labels' or `type` of the model.", None),
    ],
)
def test_options_become_flags_and_all_else_stays(command, message, advice):
    assert with_flags(message, main.commands[command]) == (advice or message)


@pytest.mark.parametrize("cell", ["#DIV/0!", "it's $HOME " + "x" * 70])
def test_the_advice_works_when_it_is_pasted(tmp_path, monkeypatch, cell):
    monkeypatch.setenv("LOANLEAF_DATABASE_URL", f"sqlite:///{tmp_path}/loanleaf.db")
    file = tmp_path / "loans.csv"
    rows = [f"{1000 + 37 * n},{'good' if n % 3 else 'bad'}\n" for n in range(30)]
    file.write_text("".join(["income,status\n", *rows, f"{cell},bad\n"]))
    train = ["train", str(file), "--model", "m", "--target", "status", "--preset", "textbook"]
    advice = re.search(r"(--missing .*?)\. A new", CliRunner().invoke(main, train).stderr)
    assert CliRunner().invoke(main, train + shlex.split(advice[1])).exit_code == 0

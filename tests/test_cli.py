import csv
import io
import json
import os
import pty
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from app.cli import main
from app.demo import EXAMPLE_APPLICANT, loan_book
from app.runtime import processes
from tests.data import TEXTBOOK
from tests.harness.client import as_csv
from tests.harness.server import LOANLEAF, Server, environment
from tests.harness.storage import places_holding

TRAIN = ["train", "loans.csv", "--model", "risk", "--target", "status", "--bad", "default"]


@pytest.fixture
def run_process(tmp_path):
    """Runs the installed command in a folder that holds a loan book, and checks its exit code."""
    (tmp_path / "loans.csv").write_bytes(as_csv(list(loan_book.loans(400))))

    def command(*arguments, code=0, stdin=None, **settings):
        result = subprocess.run(
            [LOANLEAF, *arguments],
            cwd=tmp_path,
            env=environment(**settings),
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert (result.returncode, "Traceback" in result.stderr) == (code, False), result.stderr
        return result

    return command


@pytest.fixture
def run(tmp_path, monkeypatch, _single_process):
    """Like `run_process`, but in this process."""
    (tmp_path / "loans.csv").write_bytes(as_csv(list(loan_book.loans(400))))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(processes, "tune_garbage_collection", lambda: None)

    def command(*arguments, code=0, **settings):
        variables = {name: None for name in os.environ if name.startswith("LOANLEAF_")} | environment(
            **settings
        )
        result = CliRunner().invoke(main, list(map(str, arguments)), env=variables, catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        return result

    return command


def test_a_file_becomes_decisions_without_a_server(run_process, tmp_path):
    summary = run_process(*TRAIN, "--id-column", "loan_id").stdout
    assert all(part in summary for part in ("AUC", "loan_id (identifier)", "└─", "Version 1 is champion."))
    assert (tmp_path / "loanleaf.db").stat().st_mode & 0o777 == 0o600
    scored = run_process("score", "loans.csv", "--model", "risk")
    rows = list(csv.DictReader(io.StringIO(scored.stdout)))
    assert (len(rows), rows[0]["application_id"], "0 not scored" in scored.stderr) == (
        400,
        "L0-0000001",
        True,
    )
    assert {row["decision"] for row in rows} >= {"approve", "decline"}


def test_training_again_after_an_edit_leaves_the_champion_unless_told(run, start, tmp_path, database_url):
    server = start(database_url)
    run(*(quickly := [*TRAIN, "--algorithm", "scorecard"]), database_url=database_url)
    (tmp_path / "loans.csv").write_bytes(as_csv(list(loan_book.loans(500))))
    assert "Version 1 is still champion" in run(*quickly, database_url=database_url).stdout
    flags = [
        "--algorithm",
        "knn",
        "--param",
        "k=9",
        "--ignore",
        "reg*",
        "--loss-ratio",
        "3",
        "--promote",
        "--json",
    ]
    version = json.loads(run(*TRAIN, *flags, database_url=database_url).stdout)
    assert (version["rows"], version["params"]["k"], version["aliases"]) == (500, 9, ["champion"])
    assert server.api.score("risk", EXAMPLE_APPLICANT)["version"] == 3
    assert len(server.api.everything("/v1/datasets")) == 2


def train_on(run, folder, rows, *flags, **settings):
    """Gives the dataset's name and the command's standard error."""
    (folder / "loans.csv").write_bytes(as_csv(rows))
    result = run(*TRAIN, "--algorithm", "knn", "--preset", "textbook", "--json", *flags, **settings)
    return json.loads(result.stdout)["dataset"], result.stderr


def test_erasure_reaches_every_edition_of_a_file_and_no_other_models_file(run, start, tmp_path, database_url):
    def edition(rows, *flags):
        return train_on(run, tmp_path, rows, "--id-column", "loan_id", *flags, database_url=database_url)[0]

    rows = list(loan_book.loans(60))
    rows[0]["region"] = "zqmarker-region"
    server = start(database_url)
    api, first = server.api, edition(rows[:40])
    api.score("risk", EXAMPLE_APPLICANT, "A1")
    api.report_outcomes("risk", {"A1": "repaid"})
    api.ok("POST", "/v1/models/risk/datasets", json={"name": "later", "include_original": True})
    second, third = edition(rows[:50]), edition(rows[1:])
    unrelated = edition(list(loan_book.loans(30)), "--model", "other")

    api.ok("DELETE", f"/v1/datasets/{third}/records/{rows[0]['loan_id']}")
    api.ok("DELETE", f"/v1/datasets/{first}/records/{rows[55]['loan_id']}")

    sizes = {each["name"]: each["rows"] for each in api.everything("/v1/datasets")}
    assert sizes == {first: 39, "later": 40, second: 49, third: 58, unrelated: 30}
    assert places_holding(server, "zqmarker") == []


def test_editions_without_ids_stay_apart_and_the_command_says_so(run, start, tmp_path, sqlite_url):
    rows = list(loan_book.loans(40))
    (first, quiet), (second, told) = (train_on(run, tmp_path, each) for each in (rows, rows[1:]))
    assert ("Erasing" in quiet, f"--id-column with it: {first}." in told) == (False, True)
    server = start(sqlite_url)
    server.api.ok("DELETE", f"/v1/datasets/{second}/records/1")
    assert server.api.read(f"/v1/datasets/{first}")["rows"] == 40


def test_a_wrong_setting_is_refused_before_the_file_is_stored(run, tmp_path):
    assert "invalid_params" in run(*TRAIN, "--param", "depth=3", code=1).stderr
    assert not (tmp_path / "loanleaf.db").exists()


def test_rows_that_fail_are_in_the_output_and_the_exit_code(run, run_process):
    run(*TRAIN, "--preset", "textbook")
    rows = json.dumps([EXAMPLE_APPLICANT, EXAMPLE_APPLICANT | {"income": "lots"}])
    answers = json.loads(run_process("score", "-", "--model", "risk", "--json", stdin=rows, code=3).stdout)[
        "predictions"
    ]
    assert ["error" in each for each in answers] == [False, True]


def test_a_failed_row_names_the_commands_flags(run, run_process):
    run(*TRAIN, "--preset", "textbook")
    cells = ",".join("" if cell is None else str(cell) for cell in EXAMPLE_APPLICANT.values())
    table = "\n".join([",".join(EXAMPLE_APPLICANT), cells, cells, f"{cells},extra"])
    scored = run_process("score", "-", "--model", "risk", stdin=table, code=3)
    assert "set --delimiter or --header-row" in scored.stdout


def test_the_textbook_tree_is_printed(run):
    summary = run("train", TEXTBOOK / "play_tennis.csv", "--model", "tennis", "--target", "Play").stdout
    assert "Outlook = Overcast: Yes (4 of 4)" in summary


@pytest.mark.parametrize(
    ("arguments", "code", "advice"),
    [
        ([*TRAIN[:-3], "statsu"], 1, "status"),
        ([*TRAIN, "--param", "k"], 2, "NAME=VALUE"),
        ([*TRAIN, "--model", "a b"], 2, "letters"),
        (["train", "absent.csv", *TRAIN[2:]], 2, "No such file"),
        (["score", "loans.csv", "--model", "risk"], 1, "no model"),
        (["keys", "revoke", "7"], 1, "no key 7"),
    ],
)
def test_mistakes_get_advice_and_an_exit_code(run, arguments, code, advice):
    assert advice in run(*arguments, code=code).stderr


def test_bad_settings_are_named_without_their_values(run_process):
    message = run_process("migrate", admin_key="too-short", code=1).stderr
    assert ("LOANLEAF_ADMIN_KEY" in message, "too-short" in message) == (True, False)
    message = run_process("migrate", database_url="postgres://me:pa%25ss@/db?host=/nowhere", code=1).stderr
    assert ("Cannot use the Postgres database" in message, "/nowhere" in message) == (True, True)
    assert "pa%" not in message


def test_keys_are_made_listed_and_revoked(run):
    key = run("keys", "create", "branch", "--role", "scorer").stdout.strip()
    run("keys", "revoke", "1")
    listing = run("keys", "list").stdout
    assert (bool(re.search(r"1 +scorer .* revoked +branch", listing)), key in listing) == (True, False)


def test_a_first_key_is_made_on_a_terminal_and_only_there(start, tmp_path, sqlite_url):
    with Server(tmp_path, None, command=LOANLEAF, admin_key=None) as server:
        assert ("loanleaf keys create" in server.output, "ll_" in server.output) == (True, False)
    ours, theirs = pty.openpty()
    command = [LOANLEAF, "serve", "--port", "0", "--no-worker"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(admin_key=None), stdout=theirs) as process:
        os.close(theirs)
        with os.fdopen(ours) as terminal:
            key = next(line for line in terminal if "shown only this once" in line).split()[-1]
            process.terminate()
    assert start(sqlite_url, admin_key=None).client(key).read("/v1/keys")["items"][0]["role"] == "admin"


def test_help_loads_none_of_the_service():
    probe = "import sys, app.cli; print([*sys.modules.keys() & {'sqlalchemy', 'pydantic', 'app.core'}])"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "[]\n"

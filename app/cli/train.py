"""`loanleaf train`."""

import json
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from app.cli.common import as_json, build, file_options, open_database, progress_bar, seekable
from app.errors import InvalidError

if TYPE_CHECKING:
    from app.store.database import Database


class _Algorithms(click.Choice[str]):
    """The algorithms' names, looked up on use, so that other commands start without the learners."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        from app.core.algorithms import ALGORITHMS

        return list(ALGORITHMS)


def _pairs(
    read: Callable[[str], Any], split: Callable[[str, str, int], list[str]] = str.rsplit
) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], Any]:
    def parse(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
        try:
            return {name: read(value) for name, value in (split(pair, "=", 1) for pair in given)}
        except ValueError:
            raise click.BadParameter(f"write it as {option.metavar}") from None

    return parse


def _json_or_text(value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError:
        return value


def _numbers(value: str) -> list[float]:
    return [float(number) for number in value.split(",")] if value else []


def _model_name(context: click.Context, option: click.Parameter, name: str) -> str:
    from app.schemas.common import NAME_PATTERN

    if not re.fullmatch(NAME_PATTERN, name):
        raise click.BadParameter("use letters, digits, - and _")
    return name


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--model", required=True, callback=_model_name, help="The model that gets a new version.")
@click.option("--target", metavar="COLUMN", required=True, help="The column that holds the outcome.")
@click.option(
    "--bad", "bad_labels", metavar="VALUE", multiple=True, help="A bad outcome. Makes it a credit model."
)
@click.option(
    "--good",
    "good_labels",
    metavar="VALUE",
    multiple=True,
    help="A good one, if the target has more than two.",
)
@click.option("--algorithm", type=_Algorithms(), help="Default: id3.")
@click.option("--preset", type=click.Choice(["auto", "textbook"]), help="Default: auto.")
@click.option(
    "--param",
    "params",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_pairs(_json_or_text),
    help="A setting, such as k=15.",
)
@click.option(
    "--feature", "--features", "features", metavar="COLUMN", multiple=True, help="Use exactly these columns."
)
@click.option("--ignore", metavar="GLOB", multiple=True, help="Leave out the columns that match.")
@click.option(
    "--allow-leak",
    "--allow-leaks",
    "allow_leaks",
    metavar="COLUMN",
    multiple=True,
    help="Keep a suspected leak.",
)
@click.option(
    "--derived",
    metavar="NAME=EXPR",
    multiple=True,
    callback=_pairs(str, lambda pair, mark, times: [side.strip() for side in pair.split(mark, times)]),
    help="A field to compute, in SQL, such as 'loan_to_income=amount / income'.",
)
@click.option("--date-column", metavar="COLUMN", help="Adds out-of-time validation.")
@click.option("--protected", metavar="COLUMN", multiple=True, help="Only for the fairness report.")
@click.option(
    "--monotone",
    metavar="GLOB=increasing|decreasing|free",
    multiple=True,
    callback=_pairs(str),
    help="Which way risk moves. Default: found from the data.",
)
@click.option(
    "--special-codes",
    metavar="GLOB=-9,-8",
    multiple=True,
    callback=_pairs(_numbers),
    help="Numbers that are codes. Default: found from the data.",
)
@click.option("--loss-ratio", type=float, help="A bad loan's loss over a good one's gain. Default: up to 5.")
@click.option("--target-approval-rate", type=float, help="Suggest cut-offs that approve this share.")
@click.option("--dataset", help="A name for the stored file. Default: from its name and content.")
@click.option("--id-column", metavar="COLUMN", help="The column that identifies a loan.")
@file_options
@click.option("--promote", is_flag=True, help="Make the new version champion.")
@click.option("--force", is_flag=True, help="Promote although recent requests lack a feature.")
@as_json
def train(file: BinaryIO, model: str, promote: bool, force: bool, as_json: bool, **flags: Any) -> None:
    """Import FILE, train a version on it and print a summary.

    A flag that names one value or column may be repeated.
    """
    from app.cli.summary import summary
    from app.core.training import check_spec
    from app.schemas.registry import AliasRequest
    from app.schemas.training import TrainingRequest
    from app.services.jobs import runner
    from app.services.keys import COMMAND_LINE
    from app.services.models import aliases, registry, training
    from app.services.models.alias_changes import CHAMPION

    request = build(TrainingRequest, {**flags, "dataset": flags["dataset"] or "unnamed"})
    check_spec(request.spec())  # so that a wrong setting stores no file
    database = open_database()
    request.dataset = _import(database, file, flags)
    if not flags["dataset"]:
        _link_to_earlier_edits(database, request.dataset, model)
    job_id, number = training.start_training(database, model, request, COMMAND_LINE)
    with progress_bar("Training") as progress:
        runner.see_through(database, job_id, progress)
    if promote and registry.get_model(database, model).aliases.get(CHAMPION) != number:
        aliases.set_alias(database, model, CHAMPION, AliasRequest(version=number, force=force), COMMAND_LINE)
    version = registry.get_version(database, model, number)
    click.echo(version.model_dump_json(indent=2) if as_json else summary(database, version))


def _import(database: "Database", file: BinaryIO, flags: dict[str, Any]) -> str:
    from app.schemas.datasets import ImportOptions
    from app.services.datasets import catalogue, imports, lineage
    from app.services.jobs import runner
    from app.services.keys import COMMAND_LINE

    options = build(ImportOptions, flags)
    with seekable(file) as content, progress_bar("Importing") as progress:
        name: str = flags["dataset"] or lineage.name_for(
            getattr(file, "name", ""), imports.digest_of(content, options)
        )
        job_id, _ = imports.start_import(database, name, content, options, COMMAND_LINE)
        try:
            runner.see_through(database, job_id, progress)
        except InvalidError:
            catalogue.drop_failed_import(database, name)
            raise
    return name


def _link_to_earlier_edits(database: "Database", dataset: str, model: str) -> None:
    from app.services.datasets import lineage

    if apart := lineage.link(database, dataset, model):
        click.echo(
            f"Erasing a record from {dataset} will not reach this file's other copies, as they share no "
            f"--id-column with it: {', '.join(apart)}.",
            err=True,
        )

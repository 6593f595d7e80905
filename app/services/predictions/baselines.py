"""What monitoring compares a version's predictions with."""

from collections.abc import Iterator
from itertools import groupby, islice

from pydantic import TypeAdapter
from sqlalchemy import select

from app.core.evaluation import Tally
from app.core.monitoring import counting
from app.core.monitoring.drift import Baseline
from app.core.monitoring.population import Population
from app.core.monitoring.significance import MIN_PREDICTIONS
from app.core.serving import traces
from app.core.serving.model import Profile
from app.schemas.answers import FailedRow
from app.services.audit_log import ids, reading
from app.services.audit_log.blocks import Entry
from app.services.datasets import catalogue, lineage
from app.services.datasets.catalogue import DatasetRow
from app.services.models import artifacts, policies, registry
from app.services.models.registry import VersionRow
from app.services.scoring import entrance
from app.services.scoring.scorer import Scorer
from app.store.bulk import insert_if_new
from app.store.database import Database
from app.store.tables import applicant_baselines, models

_MAX_APPLICANTS, _MAX_QUANTILES = 5000, 200
_POPULATION: TypeAdapter[Population | None] = TypeAdapter(Population | None)


def load(database: Database, version: VersionRow) -> tuple[Baseline, bool]:
    """And whether its applicants come from the log, and not from the training data."""
    profile, validation = artifacts.load_profile(database, version.id), version.trained.validation
    logged = _logged_applicants(database, version, profile)
    held_out = profile.held_out or _from_report(database, version)
    applicants = logged or Population.in_training(profile)
    auc = validation.auc if validation else None
    return Baseline(version.training_request.algorithm, profile, applicants, held_out, auc), bool(logged)


def source_log(database: Database, dataset: DatasetRow) -> int | None:
    """The id of the model from whose log the dataset was made, if it was."""
    with database.read() as connection:
        logs = {lineage.log_source(each): each for each in connection.scalars(select(models.c.id))}
    return next((logs[source] for source in dataset.sources if source in logs), None)


def _from_report(database: Database, version: VersionRow) -> list[Tally]:
    """A version in model format 1 keeps its validation loans only as its report's calibration bands."""
    bands = registry.get_report(database, version.model, version.number).calibration
    return [
        (band.predicted_bad_rate, band.records - (bad := round(band.actual_bad_rate * band.records)), bad)
        for band in bands
    ]


def _logged_applicants(database: Database, version: VersionRow, profile: Profile) -> Population | None:
    """A dataset made from the log holds only approved loans, against which all applicants would look worse.

    So its version is compared with the applicants who were logged last before it, the declined ones too.
    The counts are stored, as retention may remove those applicants.
    """
    with database.read() as connection:
        stored = connection.execute(select(applicant_baselines).filter_by(version_id=version.id)).first()
        dataset = catalogue.by_id(connection, version.dataset_id)
    if stored:
        population = _POPULATION.validate_python(stored.counts)
        # An erasure can take a category's band away, and the applicants are then counted afresh.
        if population is None or population.has_bands_of(profile):
            return population
    if not version.trained.bad_labels or (model_id := source_log(database, dataset)) is None:
        return None
    population = _count(database, version, profile, ids.span(model_id, until=dataset.created_at))
    row = {"version_id": version.id, "counts": _POPULATION.dump_python(population)}
    with database.write() as connection:
        registry.find_model(connection, version.model, lock=True)
        registry.version_by_id(connection, version.id)  # it may have been deleted meanwhile
        connection.execute(insert_if_new(connection, applicant_baselines), row)
    return population


def _count(database: Database, version: VersionRow, profile: Profile, span: ids.Span) -> Population | None:
    scorer = Scorer(version, None, artifacts.load(database, version.id), policies.suggested_policy(version))
    found: list[str] = []
    for group in reading.in_groups(islice(_newest_applications(database, span), _MAX_APPLICANTS)):
        for formats, alike in groupby(group, lambda entry: entry.block.formats):
            entries = list(alike)
            answers = [each for each in entrance.rescore(scorer, entries) if not isinstance(each, FailedRow)]
            rows = scorer.read_logged([entry.applicant for entry in entries], formats).rows
            found += scorer.traces(ids.month_of(entries[0].id), answers, rows)
    if len(found) < MIN_PREDICTIONS:
        return None
    counts = counting.Counts(profile)
    counts.add([trace + counting.NO_MARK for trace in found], None)
    scores = sorted(traces.read_probability(trace[traces.PROBABILITY]) for trace in found)
    step = -(-len(scores) // _MAX_QUANTILES)
    return Population.in_log(profile, counts, scores[step // 2 :: step])


def _newest_applications(database: Database, span: ids.Span) -> Iterator[Entry]:
    met: set[str | None] = set()
    wanted = reading.Wanted(span, with_shadows=False)
    with database.read() as connection:
        for entry in reading.matching(connection, wanted, newest_first=True, damaged=set()):
            if not entry.erased_at and entry.application_id not in met:
                met.add(entry.application_id or entry.id)
                yield entry

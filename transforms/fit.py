"""What is learned from the rows before any is encoded. Results go to scratch, and each output says they are there."""

from collections.abc import Iterable
from functools import partial

import apache_beam as beam

from shardmill.fitting.evidence import Evidence
from shardmill.plan import recipe
from shardmill.rows import Rows
from shardmill.steps import combine, infer, survey
from shardmill.steps.job import Job

from .exchange import Exchange, route_of
from .steps import Accumulate, Once, added_up, after, each, waits_for


def _resolve(job: Job, found: list[Evidence]) -> list[str]:
    infer.conclude(job, found[0] if found else Evidence())
    return ["recipe"]


class _Examiner:
    """Sums a worker's evidence before Beam sees it, since Beam pickles elements to sample their size."""

    def __init__(self, job: Job) -> None:
        self._job, self._total = job, Evidence()

    def add(self, rows: Rows) -> list[Evidence]:
        for evidence in infer.gather(self._job, rows):
            self._total.add(evidence)
        return []

    def flush(self) -> list[Evidence]:
        return [self._total]


class InferSpec(beam.PTransform):
    """Settles types, number styles and date orders from all the rows."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        examined = rows | "Examine" >> beam.ParDo(Accumulate(self._job, _Examiner)).with_outputs("Evidence")
        return rows.pipeline | "Resolve" >> Once(self._job, _resolve, added_up(examined.Evidence, self._job, Evidence))


def _rankers(job: Job, *_: object) -> Iterable[tuple[int, None]]:
    return combine.rankers(job)


def _conclude(job: Job, ranked: Iterable[combine.Ranked], found: list[survey.Statistics]) -> list[str]:
    combine.conclude(job, ranked, found[0] if found else survey.Statistics())
    return ["findings"]


class BuildVocabularies(beam.PTransform):
    """Fits every vocabulary and statistic of the job in one combine step. Give its output to `EncodeExamples`.

    It first infers what the spec leaves open, unless `inferred`, the output of `InferSpec`, is given. The rows
    must then already come after that.
    """

    def __init__(self, job: Job, inferred: beam.PCollection | None = None) -> None:
        super().__init__()
        self._job, self._inferred = job, inferred

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        job, inferred, pipeline = self._job, self._inferred, rows.pipeline
        if inferred is None and recipe.needs_rows(job.plan):
            inferred = rows | InferSpec(job)
            rows = after(rows, inferred)
        route = route_of(pipeline, job)
        surveyor = Accumulate(job, partial(survey.Survey, route=route))
        surveyed = rows | "Survey" >> beam.ParDo(surveyor).with_outputs("Sent", "Statistics")
        counts = surveyed.Sent | "Merge" >> Exchange(job, partial(combine.merge, route=route), combine.summed)
        tasks = (
            (counts, pipeline | "Rankers" >> Once(job, _rankers, *waits_for(inferred)))
            | beam.Flatten()
            | beam.GroupByKey()
        )
        ranked = beam.pvalue.AsIter(tasks | "Rank" >> each(job, combine.rank))
        return pipeline | "Conclude" >> Once(
            job, _conclude, ranked, added_up(surveyed.Statistics, job, survey.Statistics)
        )


def _conclude_unfitted(job: Job, *_: object) -> list[str]:
    ranked = [each for ranker, _ in combine.rankers(job) for each in combine.rank(job, (ranker, []))]
    return _conclude(job, ranked, [])


class TakeVocabularies(beam.PTransform):
    """Stands in for `BuildVocabularies` where nothing is to be fitted, and so reads no row."""

    def __init__(self, job: Job, inferred: beam.PCollection | None = None) -> None:
        super().__init__()
        self._once = Once(job, _conclude_unfitted, *waits_for(inferred))

    def expand(self, begin: beam.Pipeline) -> beam.PCollection:
        return begin | self._once

"""What is learned from the rows before any is encoded. Results go to scratch, and each output says they are there."""

from collections.abc import Iterable
from functools import partial

import apache_beam as beam

from shardmill.scratch.compact import packed
from shardmill.scratch.partitions import Cargo
from shardmill.scratch.route import Route
from shardmill.steps import analyze, combine
from shardmill.steps.job import Job
from shardmill.steps.operating import passes

from .exchange import Exchange, route_of
from .operate import apply_operators
from .passes import run_passes
from .provenance import provenance_of
from .steps import Accumulate, AddUp, Once, each, waits_for


def _rankers(job: Job, *_: object) -> Iterable[tuple[int, None]]:
    return combine.rankers(job)


def _conclude(job: Job, ranked: Iterable[combine.Ranked], found: list[list[Cargo]]) -> list[str]:
    combine.conclude(job, ranked, analyze.Statistics.fetched(found[0] if found else []))
    return ["done"]


class _AddStatistics(AddUp):
    """Sums travel stowed, since Beam would copy a megabyte for each column many times."""

    def __init__(self, job: Job, route: Route) -> None:
        super().__init__(job, analyze.Statistics)
        self._route = route

    def compact(self, total: analyze.Statistics) -> analyze.Statistics:
        return analyze.Statistics(stowed=self.extract_output(total))

    def extract_output(self, total: analyze.Statistics) -> list[Cargo]:
        if not total.summaries:
            return total.stowed
        with self._job.context.working():
            return [*total.stowed, self._route.stow(*packed(analyze.Statistics(total.summaries)))]


class BuildVocabularies(beam.PTransform):
    """Fits every vocabulary and statistic of the job in one combine step. Give its output to `EncodeExamples`.

    It first infers what the spec leaves open, unless `inferred`, the output of `InferSpec`, is given. The rows
    must then already come after that. It also runs the passes that follow inference, unless `is_divided`.
    """

    def __init__(self, job: Job, inferred: beam.PCollection | None = None, is_divided: bool = False) -> None:
        super().__init__()
        self._job, self._inferred, self._is_divided = job, inferred, is_divided

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        job, pipeline = self._job, rows.pipeline
        if self._inferred is None:
            steps = passes.before_fitting(job, provenance_of(rows).has_user_code)
        else:
            steps = [] if self._is_divided else passes.after_inference(job)
        rows, inferred = run_passes(job, rows, steps, self._inferred)
        route = route_of(pipeline, job)
        analyzer = Accumulate(job, partial(analyze.Analyzer, route=route))
        analyzed = apply_operators(job, rows) | "Analyze" >> beam.ParDo(analyzer).with_outputs("Sent", "Statistics")
        counts = analyzed.Sent | "Merge" >> Exchange(job, partial(combine.merge, route=route), combine.summed)
        tasks = (
            (counts, pipeline | "Rankers" >> Once(job, _rankers, *waits_for(inferred)))
            | beam.Flatten()
            | beam.GroupByKey()
        )
        ranked = beam.pvalue.AsIter(tasks | "Rank" >> each(job, combine.rank))
        analyzed.Statistics.element_type = analyze.Statistics  # for its coder
        added = analyzed.Statistics | beam.CombineGlobally(_AddStatistics(job, route)).without_defaults()
        statistics = beam.pvalue.AsList(added)
        return pipeline | "Conclude" >> Once(job, _conclude, ranked, statistics)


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

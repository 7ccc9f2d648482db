"""The job's graph, the same on every runner."""

import apache_beam as beam

from beam_jobs.transforms import (
    BuildVocabularies,
    DeclareColumns,
    EncodeExamples,
    FindDuplicates,
    FindLastRows,
    InferSpec,
    KeepShaped,
    ReadRows,
    ScanChunks,
    TakeVocabularies,
    WriteShards,
)
from shardmill.plan import recipe, shaping
from shardmill.steps import keep, survey
from shardmill.steps.job import Job


def conversion(pipeline: beam.Pipeline, job: Job) -> None:
    """The whole job. Each pass reads the input anew, once the last is `done`, so no rows are held between stages."""
    chunks = pipeline | ScanChunks(job)
    done = _prepared(chunks, job)
    if keep.is_worthwhile(job.plan):
        chunks = chunks | "ReadToShape" >> ReadRows(job, done, "Shaping") | KeepShaped(job)
    if recipe.needs_rows(job.plan):
        done = chunks | "ReadToInfer" >> ReadRows(job, done, "Inferring") | InferSpec(job, is_prepared=True)
    if job.plan.spec.split.last:
        done = chunks | "ReadToHoldOut" >> ReadRows(job, done, "Splitting") | FindLastRows(job)
    if survey.needs_rows(job.plan):
        done = chunks | "ReadToFit" >> ReadRows(job, done, "Fitting") | BuildVocabularies(job, done, True)
    else:
        done = pipeline | TakeVocabularies(job, done)
    _ = chunks | "ReadToEncode" >> ReadRows(job, done, "Encoding") | EncodeExamples(job) | WriteShards(job)


def inference(pipeline: beam.Pipeline, job: Job) -> None:
    """For `shardmill infer`."""
    chunks = pipeline | ScanChunks(job)
    _ = chunks | ReadRows(job, _prepared(chunks, job), "Inferring") | InferSpec(job, is_prepared=True)


def _prepared(chunks: beam.PCollection, job: Job) -> beam.PCollection | None:
    """The passes that only some operators need."""
    done = None
    if shaping.needs_rows(job.plan):
        done = chunks | "ReadToDeclare" >> ReadRows(job, done, "Typing") | DeclareColumns(job)
    if "unique" in job.plan.spec.operators:
        done = chunks | "ReadToCompare" >> ReadRows(job, done, "Comparing") | FindDuplicates(job)
    return done

"""The job's graph, the same on every runner."""

import apache_beam as beam

from beam_jobs.transforms import (
    BuildVocabularies,
    EncodeExamples,
    InferSpec,
    ReadRows,
    ScanChunks,
    TakeVocabularies,
    WriteShards,
)
from shardmill.plan import recipe
from shardmill.steps import survey
from shardmill.steps.job import Job


def conversion(pipeline: beam.Pipeline, job: Job) -> None:
    """The whole job. Each pass reads the input anew, so that no rows are held between stages."""
    chunks, inferred = pipeline | ScanChunks(job), None
    if recipe.needs_rows(job.plan):
        inferred = chunks | "ReadToInfer" >> ReadRows(job, stage="Inferring") | InferSpec(job)
    if survey.needs_rows(job.plan):
        fitted = chunks | "ReadToFit" >> ReadRows(job, inferred, "Fitting") | BuildVocabularies(job, inferred)
    else:
        fitted = pipeline | TakeVocabularies(job, inferred)
    _ = chunks | "ReadToEncode" >> ReadRows(job, fitted, "Encoding") | EncodeExamples(job) | WriteShards(job)


def inference(pipeline: beam.Pipeline, job: Job) -> None:
    _ = pipeline | ReadRows(job, stage="Inferring") | InferSpec(job)

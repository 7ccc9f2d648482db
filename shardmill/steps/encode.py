"""Encode: a batch of rows to framed Examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from shardmill.features.cells import Faults
from shardmill.kernels.encode import encode_examples, unframed
from shardmill.kernels.strings import Strings
from shardmill.notes import Note
from shardmill.operators.split import divide
from shardmill.rows import Reject, Rows
from shardmill.steps import combine, rejects
from shardmill.steps.job import Job


@dataclass(frozen=True)
class Examples:
    """What became of a batch. Its bad rows travel with it, so that no retry can count one without the other."""

    position: int
    frames: dict[str, Strings]  # TFRecord frames, by split
    rows: dict[str, np.ndarray]  # each frame's row in the batch
    read: int
    blank_rows: int = 0
    rejects: Sequence[Reject] = ()
    missing: dict[tuple[str, str], int] = field(default_factory=dict)  # by split and feature
    notes: Sequence[Note] = ()

    def serialized(self, split: str | None = None) -> list[bytes]:
        """Each `tf.train.Example` of one split, or of all."""
        return [each for name, frames in self.frames.items() if split in (None, name) for each in unframed(frames)]


def encode(job: Job, batch: Rows) -> Iterator[Examples]:
    recipe, encoder = job.recipe, job.once(combine.encoder)
    for rows in encoder.bounded(batch):
        faults = Faults(rows)
        masks = divide(faults, recipe.spec.split, recipe.divided)
        features = encoder.encode(faults, recipe.lacking.get(rows.split, ()))
        rejected = faults.rejects()
        rejects.check_batch(job, rejected)
        chosen = {split: found for split, mask in masks.items() if len(found := np.flatnonzero(mask & faults.good))}
        missing = {
            (split, name): count
            for name, values in features.items()
            if values.present is not None
            for split, found in chosen.items()
            if (count := len(found) - int(np.count_nonzero(values.present[found])))
        }
        frames = {split: encode_examples(features, found) for split, found in chosen.items()}
        yield Examples(
            rows.position,
            frames,
            chosen,
            len(rows) + len(rows.rejects),
            rows.blank_rows,
            rejected,
            missing,
            faults.notes,
        )

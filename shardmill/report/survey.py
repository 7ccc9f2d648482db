"""One pass over each split, which gives a profile of every subject and a few whole examples."""

from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from shardmill.dataset import Dataset
from shardmill.errors import DataError, quoted
from shardmill.kernels.decode import BadExample, Column, Decoder, Records, Wanted
from shardmill.profiling.profile import Profile, Profiler
from shardmill.profiling.subjects import Subject
from shardmill.reading.shards import check_listing, shards_of
from shardmill.report.labels import Labels
from shardmill.report.sample import among, choose_rows, read_rows

MOST_ROWS = 50_000
FEWEST_ROWS = 2_000
VALUES_HELD = 4_000_000  # between all subjects and splits, as far as FEWEST_ROWS allows
EXAMPLES = 5
SPLITS_SHOWN = 6  # as many as there are colours to tell apart


@dataclass(frozen=True)
class SplitSurvey:
    name: str
    colour: int | None  # None: compared with the reference, but left off the cards
    examples: int
    sampled: int
    profiles: dict[Subject, Profile]
    shown: dict[str, Column]  # a few examples

    @property
    def is_sampled(self) -> bool:
        return self.sampled < self.examples


def survey(dataset: Dataset, subjects: list[Subject], labels: Labels) -> list[SplitSurvey]:
    """The splits that have examples. The first is the reference: the training split, or else the largest."""
    names = sorted(
        filter(dataset.num_examples, dataset.splits),
        key=lambda name: (name not in ("train", "training"), -dataset.num_examples(name)),
    )
    most_values = max(FEWEST_ROWS, VALUES_HELD // max(len(subjects) * len(names), 1))
    return [
        _survey_split(dataset, name, place if place < SPLITS_SHOWN else None, subjects, labels, most_values)
        for place, name in enumerate(names)
    ]


def _survey_split(
    dataset: Dataset, name: str, colour: int | None, subjects: list[Subject], labels: Labels, most_values: int
) -> SplitSurvey:
    shards, examples = shards_of(dataset.path, dataset.manifest, name), dataset.num_examples(name)
    check_listing(shards)
    random = np.random.default_rng(list(name.encode()))
    rows = choose_rows(examples, min(MOST_ROWS, most_values), random)
    to_show = choose_rows(len(rows), 0 if colour is None else EXAMPLES, random)
    decoder = Decoder([Wanted(feature, stored["dtype"]) for feature, stored in dataset.features.items()])
    profilers = {each: Profiler(each, labels.unknown_ids(each), most_values, random) for each in subjects}

    seen, shown = 0, []
    with tqdm(desc=name, total=len(rows), unit=" examples", delay=2, leave=False, disable=None) as progress:
        for records in read_rows(shards, rows):
            try:
                columns = decoder.decode(records)
            except BadExample as error:
                raise DataError(f"A record of {quoted(name)} is wrong: {error}. Run `shardmill verify`.") from None
            for subject, profiler in profilers.items():
                profiler.add(columns[subject.name])
            shown.append(among(records, to_show, seen))
            seen += len(records)
            progress.update(len(records))

    missing = dataset.manifest["splits"][name].get("missing", {})
    profiles = {each: profiler.finish(examples, missing.get(each.name, 0)) for each, profiler in profilers.items()}
    return SplitSurvey(name, colour, examples, len(rows), profiles, decoder.decode(Records.join(shown)))

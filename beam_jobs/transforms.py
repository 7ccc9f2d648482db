"""The `transforms` package, found by its place: a user's own `transforms.py` hides that name."""

from pathlib import Path
from typing import TYPE_CHECKING

__path__ = [str(Path(__file__).parents[1] / "transforms")]

if TYPE_CHECKING:
    from transforms.coders import register_coders
    from transforms.encode import EncodeExamples
    from transforms.fit import BuildVocabularies, TakeVocabularies
    from transforms.infer import DeclareColumns, InferSpec
    from transforms.operate import FindDuplicates, FindLastRows
    from transforms.passes import Passes
    from transforms.read import ReadRows, ScanChunks
    from transforms.write import WriteShards
else:
    from beam_jobs.transforms.coders import register_coders
    from beam_jobs.transforms.encode import EncodeExamples
    from beam_jobs.transforms.fit import BuildVocabularies, TakeVocabularies
    from beam_jobs.transforms.infer import DeclareColumns, InferSpec
    from beam_jobs.transforms.operate import FindDuplicates, FindLastRows
    from beam_jobs.transforms.passes import Passes
    from beam_jobs.transforms.read import ReadRows, ScanChunks
    from beam_jobs.transforms.write import WriteShards

__all__ = [
    "BuildVocabularies",
    "DeclareColumns",
    "EncodeExamples",
    "FindDuplicates",
    "FindLastRows",
    "InferSpec",
    "Passes",
    "ReadRows",
    "ScanChunks",
    "TakeVocabularies",
    "WriteShards",
]

register_coders()

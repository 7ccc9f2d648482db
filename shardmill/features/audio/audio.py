"""`audio`: a sound file, stored with 16 bits at the feature's one rate and number of channels."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc

from shardmill.features.audio.clips import clip_of
from shardmill.features.audio.sounds import Unfit, prepare, rate_and_channels
from shardmill.features.cells import Cells, is_binary
from shardmill.features.files import File
from shardmill.kernels.strings import Strings
from shardmill.spec.feature import Feature

if TYPE_CHECKING:
    from shardmill.features.fitted import Fitted

_GROWTH = 12  # of an MP3 or Ogg file, once decoded
_USUAL = 16_000, 1  # where no row has a file that can be read


class Audio(File):
    keys = File.keys | {"rate", "channels", "resample", "mix", "encode"}
    encodings = ("wav", "flac")
    properties = {"seconds": "float"}
    header_of = staticmethod(clip_of)

    @classmethod
    def needs_first_value(cls, feature: Feature) -> bool:
        return feature.rate is None or feature.channels is None

    def first_value(self, cells: Cells) -> tuple[int, int] | None:
        for content in filter(None, self._contents(cells)):
            with suppress(Unfit):
                return rate_and_channels(content)
        return None

    @classmethod
    def settled(cls, feature: Feature, first: tuple[int, int] | None) -> Feature:
        """What nobody chose is not forced on other files."""
        rate, channels = first or _USUAL
        if feature.rate is None:
            feature = replace(feature, rate=rate, resample=bool(feature.resample or not first))
        if feature.channels is None:
            feature = replace(feature, channels=channels, mix=bool(feature.mix or not first))
        return feature

    def describe(self, fitted: "Fitted") -> dict[str, Any]:
        feature = self.feature
        form = {"rate": feature.rate, "channels": feature.channels, "encode": feature.encode or "wav"}
        return super().describe(fitted) | form

    def outside_bytes(self, cells: Cells) -> np.ndarray:
        if is_binary(cells.values.type):
            return cells.strings().lengths * _GROWTH
        is_lossless = np.asarray(pc.match_substring_regex(cells.text(), r"(?i)\.(wav|flac)$").fill_null(True))
        return super().outside_bytes(cells) * np.where(is_lossless, 1, _GROWTH)

    def _as_written(self, cells: Cells, contents: Strings) -> Strings:
        clips, refused, are_kept = [], dict[tuple[str, str], list[int]](), True
        for place in range(len(contents)):
            content = contents[place]  # one at a time, so that its copy stays in the cache
            try:
                clips.append(content and prepare(content, self.feature))
            except Unfit as error:
                clips.append(b"")
                refused.setdefault(error.args, []).append(place)
            are_kept &= clips[-1] is content
        for (problem, advice), places in refused.items():
            cells.refuse(np.isin(np.arange(len(clips)), places), problem, advice)
        return contents if are_kept else Strings.of(clips)

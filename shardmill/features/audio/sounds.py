"""One sound file's bytes: checked, and mixed, resampled and stored as its feature asks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np

from shardmill import limits
from shardmill.extras import imported
from shardmill.features.audio.clips import FULL_SCALE, Clip, clip_of, packed
from shardmill.features.audio.memory_file import as_file
from shardmill.spec.feature import Feature

_BLOCK_VALUES = 1 << 19
_LOUDEST = 4  # filters overshoot 1 a little, and whole numbers that were saved as floats by far
_NO_LENGTH = 2**63 - 1
# libsndfile reads a cut WAV file as far as it goes, and says so only in its log.
_WRONG_SIZE = re.compile(r"\n *(?:data|SSND) : (\d+) \(should be (\d+)\)")
_PIPED_SIZE = 0x7F000000  # a program that writes to a pipe states at least this size
_SLACK_BYTES = 44  # some programs count the header in
_MP3_LENGTH = re.compile(b"Xing|Info")
_TAG_SIZE = 21, 14, 7, 0  # the shift of each of its bytes
_AS_FILE = "To store its bytes as they are, set `type: file`"


class Unfit(Exception):
    """Its arguments are the problem, which follows the file's name, and the advice."""


def rate_and_channels(content: bytes) -> tuple[int, int]:
    with _opened(content) as sound:
        return sound.samplerate, sound.channels


def prepare(content: bytes, feature: Feature) -> bytes:
    assert feature.rate and feature.channels
    wanted = Clip(feature.encode or "wav", feature.rate, feature.channels)
    is_kept = clip_of(content)._replace(samples=0) == wanted
    if is_kept and wanted.format == "wav":
        return content
    samples = _samples(content, feature, wanted)
    if not len(samples):
        raise Unfit("has no samples", "")
    return content if is_kept else packed(samples, wanted.rate, wanted.format)


@contextmanager
def _opened(content: bytes) -> Iterator[Any]:
    soundfile = imported("soundfile", "audio")
    try:
        with soundfile.SoundFile(as_file(content)) as sound:
            sound.seekable = lambda: False  # or it seeks after each read, which restarts an MP3's decoder
            yield sound
    except soundfile.SoundFileError:
        if content[4:8] == b"ftyp":
            raise Unfit("is AAC or MP4, which soundfile doesn't decode", "Save it as WAV or FLAC") from None
        raise Unfit("is not a whole WAV, FLAC, MP3 or Ogg file", "") from None


def _samples(content: bytes, feature: Feature, wanted: Clip) -> np.ndarray:
    with _opened(content) as sound:
        _check_form(sound, feature, wanted)
        parts, count, size = [], 0, 0
        for block, read in _converted(sound, wanted):
            parts.append(block)
            count, size = count + read, size + block.nbytes
            if size > limits.ROW_BYTES:
                raise Unfit(f"{limits.ROW_TOO_LONG}, once decoded", "Cut it into clips, or set a lower `rate`")
        kind = sound.format
        is_guessed = kind == "MP3" and not _states_length(content)
        is_short = count < sound.frames < _NO_LENGTH and not is_guessed
        if is_short or (_lacks_last_page(content) if kind == "OGG" else kind != "FLAC" and _is_cut(sound.extra_info)):
            raise Unfit("is cut short, or damaged", _AS_FILE)
        # libsndfile stops at a length that it guesses from the file's size and its first frame.
        if is_guessed and count == sound.frames:
            if 2 * len(content) >= 1 << 28:  # which no tag's size can be
                raise Unfit("is a very long MP3 that states no length", "Cut it into clips")
            return _samples(_doubled(content), feature, wanted)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _check_form(sound: Any, feature: Feature, wanted: Clip) -> None:
    if sound.samplerate != wanted.rate and feature.resample is False:
        raise Unfit(
            f"has {sound.samplerate:,} samples a second, and the first file had {wanted.rate:,}",
            f"To resample, give the feature `{{type: audio, rate: {wanted.rate}, resample: true}}`",
        )
    if sound.channels != wanted.channels and (feature.mix is False or 1 not in (sound.channels, wanted.channels)):
        other = "the first file had" if feature.mix is False else "the feature has"
        raise Unfit(
            f"has {sound.channels} channel{'s' * (sound.channels > 1)}, and {other} {wanted.channels}",
            "To mix every file down, give the feature `{type: audio, channels: 1, mix: true}`",
        )
    if wanted.format == "flac" and (wanted.channels > 8 or wanted.rate > 655_350):
        raise Unfit("has more channels or a higher rate than FLAC can hold", "Leave `encode` out")


def _converted(sound: Any, wanted: Clip) -> Iterator[tuple[np.ndarray, int]]:
    """Blocks as they are stored, each with how many of the file's samples were read for it."""
    channels, resampler = min(sound.channels, wanted.channels), None
    if sound.samplerate != wanted.rate:
        resampler = imported("soxr", "audio").ResampleStream(sound.samplerate, wanted.rate, channels)
    is_exact = (subtype := sound.subtype) == "PCM_16" and sound.channels == channels and resampler is None
    most = max(1, _BLOCK_VALUES // max(sound.channels, wanted.channels) // -(-wanted.rate // sound.samplerate))
    length, is_last = min(most, sound.frames + 1), False
    while not is_last:
        block = sound.read(length, "int16" if is_exact else "float32", always_2d=True)
        read, is_last = len(block), len(block) < length
        if not is_exact:
            if subtype in ("FLOAT", "DOUBLE") and not np.abs(block).max(initial=0) <= _LOUDEST:
                raise Unfit("has samples that are far outside -1 to 1, or are no numbers", _AS_FILE)
            if sound.channels > channels:
                block = reduce(np.add, block.T)[:, None] / np.float32(
                    sound.channels
                )  # `mean` is slow along so short an axis
            block = resampler.resample_chunk(block, is_last) if resampler else block
            block *= FULL_SCALE
            block = np.rint(block, out=block).clip(-FULL_SCALE, FULL_SCALE - 1, out=block).astype(np.int16)
        yield (block if channels == wanted.channels else block.repeat(wanted.channels, axis=1)), read


def _is_cut(log: str) -> bool:
    sizes = ((int(stated), int(real)) for stated, real in _WRONG_SIZE.findall(log))
    return any(real + _SLACK_BYTES < stated < _PIPED_SIZE for stated, real in sizes)


def _lacks_last_page(ogg: bytes) -> bool:
    """A page has a header of 27 bytes, which marks the last one, and then the sizes of its parts."""
    page = ogg[ogg.rfind(b"OggS\0") :]
    return len(page) < 27 or not page[5] & 4 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])


def _states_length(mp3: bytes) -> bool:
    """Whether its first frame is the one that encoders write for that."""
    return _MP3_LENGTH.search(mp3, start := _past_tags(mp3), start + 64) is not None


def _past_tags(mp3: bytes) -> int:
    start = 0
    while mp3.startswith(b"ID3", start):
        start += 10 + sum(byte << shift for byte, shift in zip(mp3[start + 6 : start + 10], _TAG_SIZE, strict=False))
    return start


def _doubled(mp3: bytes) -> bytes:
    """With one empty tag, which makes the file twice as large."""
    size = len(mp3) + (start := _past_tags(mp3))
    return b"ID3\x03\0\0" + bytes(size >> shift & 127 for shift in _TAG_SIZE) + bytes(size) + mp3[start:]

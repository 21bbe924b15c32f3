"""Audio files as 16-bit samples at the device's rate."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from ..arrays import Floats, Samples
from ..errors import InputError
from .files import reading

FULL_SCALE = 32768
RATE_RANGE_HZ = (1000, 768_000)
MAX_SECONDS_IN_MEMORY = 3600
_READ_VALUES = 1 << 16


class AudioReader:
    """Streams one channel, counted from 1. `notes` is complete once the chunks have been read to the end."""

    def __init__(self, path: Path, sample_rate_hz: int, channel: int | None = None) -> None:
        import soundfile

        self._path, self._rate_hz = path, sample_rate_hz
        self._channel = 1 if channel is None else channel
        with reading(path, "audio"), ExitStack() as stack:
            self._sound = sound = stack.enter_context(soundfile.SoundFile(path))
            if not 1 <= self._channel <= sound.channels:
                raise InputError(f"{path}: has no channel {channel}; it has {sound.channels}, counted from 1")
            if not RATE_RANGE_HZ[0] <= sound.samplerate <= RATE_RANGE_HZ[1]:
                raise InputError(
                    f"{path}: its sample rate, {sound.samplerate} Hz, is outside "
                    f"{RATE_RANGE_HZ[0]} to {RATE_RANGE_HZ[1]} Hz"
                )
            self.file_rate_hz: int = sound.samplerate
            self.frames: int = int(sound.frames * sample_rate_hz / sound.samplerate + 0.5)
            if self.frames == 0:
                raise InputError(f"{path}: holds no audio: less than one sample at {sample_rate_hz} Hz")
            stack.pop_all()
        self.notes: list[str] = []
        if sound.channels > 1:
            self.notes.append(f"{path.name}: channel {self._channel} of {sound.channels} is used.")
        if sound.samplerate != sample_rate_hz:
            self.notes.append(f"{path.name}: resampled from {sound.samplerate} Hz to {sample_rate_hz} Hz.")
        if re.search(r"^data : \d+ \(should be", sound.extra_info, re.M):
            self.notes.append(f"{path.name}: is shorter than its header says; it may have been cut off.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sound.close()

    def chunks(self, size: int) -> Iterator[Samples]:
        """Each is `size` samples long, but the last."""
        pending = np.zeros(0, np.int16)
        clipped = total = 0
        for block in self._resampled():
            rounded = np.floor(block * FULL_SCALE + 0.5)
            samples = np.clip(rounded, -FULL_SCALE, FULL_SCALE - 1)
            clipped += int(np.count_nonzero(samples != rounded))
            total += len(samples)
            pending = np.concatenate([pending, samples.astype(np.int16)])
            while len(pending) >= size:
                yield pending[:size]
                pending = pending[size:]
        if total == 0:
            raise InputError(f"{self._path}: holds no audio")
        if clipped:
            self.notes.append(f"{self._path.name}: {clipped} of {total} samples are clipped to 16 bits.")
        if len(pending):
            yield pending

    def _resampled(self) -> Iterator[Floats]:
        if self._sound.samplerate == self._rate_hz:
            yield from self._blocks()
            return
        import soxr

        stream = soxr.ResampleStream(self._sound.samplerate, self._rate_hz, 1, dtype="float64", quality="VHQ")
        yield from map(stream.resample_chunk, self._blocks())
        yield stream.resample_chunk(np.zeros(0), last=True)

    def _blocks(self) -> Iterator[Floats]:
        done = 0
        while True:
            with reading(self._path, "audio"):
                frames = self._sound.read(_READ_VALUES // self._sound.channels, always_2d=True)
            if not len(frames):
                return
            block = np.ascontiguousarray(frames[:, self._channel - 1])
            if (bad := np.flatnonzero(~np.isfinite(block))).size:
                raise InputError(f"{self._path}: sample {done + bad[0] + 1} is {block[bad[0]]}")
            done += len(block)
            yield block


def read_audio(
    path: Path, sample_rate_hz: int, channel: int | None = None
) -> tuple[Samples, tuple[str, ...]]:
    """The whole file, and the reader's notes."""
    with AudioReader(path, sample_rate_hz, channel) as reader:
        if reader.frames > MAX_SECONDS_IN_MEMORY * sample_rate_hz:
            raise InputError(f"{path}: is longer than the limit of {MAX_SECONDS_IN_MEMORY // 60} minutes")
        return np.concatenate(list(reader.chunks(_READ_VALUES))), tuple(reader.notes)

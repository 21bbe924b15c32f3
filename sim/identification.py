"""A feedback path, from what the microphone recorded while the probe played."""

import re
from dataclasses import dataclass

import numpy as np

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.probe import PERIODS, Probe
from stapes.generator.errors import InputError

from .fixed.probe import probe_mark, probe_samples

LEAST_SNR_DB = 20
_SIGNIFICANT = 6  # standard deviations of the noise, which noise alone does not reach in a period
_NEGLIGIBLE = 10**-2.5  # of the main echo's energy
_EARLY_TAPS, _LATE_TAPS = 4, 16  # kept about the significant ones


@dataclass(frozen=True)
class MeasuredPath:
    taps: Floats  # delay included
    delay_samples: int  # to its first significant tap
    snr_db: float


def identify(probe: Probe, recording: Samples, block: int) -> MeasuredPath:
    period, recording = probe.period, _between_marks(probe, recording)
    periods = recording[period:].reshape(-1, period).astype(float)
    if (np.abs(periods) >= 32767).mean() > 1e-3:
        raise InputError("is clipped; record in quiet, or lower feedback.probe_db_spl")
    # The periods should be alike. Weighing each by how far it strays keeps out a knock or a word.
    weights = 1 / np.maximum((periods - np.median(periods, axis=0)).var(axis=1), 1 / 12)
    spectrum = np.fft.rfft(np.average(periods, axis=0, weights=weights))
    spectrum[0] = 0  # the microphone's offset
    taps = np.fft.irfft(spectrum / np.fft.rfft(probe_samples(probe)[period : 2 * period]), period)
    taps -= np.median(taps)

    noise = max(1.4826 * np.median(np.abs(taps)), 1e-3 * np.abs(taps).max() / _SIGNIFICANT)
    found = np.flatnonzero(np.abs(taps) > _SIGNIFICANT * noise)
    if not len(found):
        raise InputError("holds no echo of this spec's probe")
    if found[0] < block or np.abs(taps).argmax() > period // 2:
        raise InputError("has the echo sooner than a block after the probe, which no device can hear")
    # A receiver's distortion leaves stray peaks far from the path itself.
    groups = np.split(found, 1 + np.flatnonzero(np.diff(found) > period // 32))
    *others, found = sorted(groups, key=lambda group: taps[group] @ taps[group])
    if others and taps[others[-1]] @ taps[others[-1]] > _NEGLIGIBLE * (taps[found] @ taps[found]):
        raise InputError(
            f"has a second echo after {others[-1][0]} samples: samples were dropped, the receiver distorts, "
            "or a wall is near"
        )
    first, last = max(found[0] - _EARLY_TAPS, block), found[-1] + _LATE_TAPS
    snr_db = float(10 * np.log10(np.mean(taps[first:last] ** 2) / noise**2))
    if snr_db < LEAST_SNR_DB:
        raise InputError(
            f"has the echo only {snr_db:.0f} dB above the noise, and {LEAST_SNR_DB} are needed; "
            "record in quiet, or raise feedback.probe_db_spl"
        )
    path = np.pad(taps[first:last], (first, 0))
    echo = np.convolve(probe_samples(probe).astype(float), path)
    _check_steady(recording[probe.mark_samples :], echo[probe.mark_samples : probe.end])
    return MeasuredPath(path, int(found[0]), snr_db)


def _between_marks(probe: Probe, recording: Samples) -> Samples:
    """From the first mark up to the second. One sample of error here would pass for the loop's delay."""
    starts = [
        found.start() // 2
        for found in re.finditer(re.escape(probe_mark(probe).tobytes()), recording.tobytes())
    ]
    if not starts:
        raise InputError(
            "has no mark of this spec's probe; keep the blocks that the probe puts in `record`, as 16-bit "
            "samples with no gain, filter or lossy coding"
        )
    if len(starts) == 1:
        raise InputError("has only one of the probe's two marks: it starts late, or ends early")
    if (length := starts[1] - starts[0]) != probe.end:
        raise InputError(
            f"has {length} samples between the probe's marks, not {probe.end}: some were dropped or repeated"
        )
    return recording[starts[0] : starts[1]]


def _check_steady(recording: Samples, echo: Floats) -> None:
    """Every stretch must hold the same echo. After a lost sample, some would hold it at another delay."""
    pieces = 4 * PERIODS
    for heard, expected in zip(np.array_split(recording, pieces), np.array_split(echo, pieces), strict=True):
        size = max(float(np.linalg.norm(expected)), 1e-9)
        share, doubt = (heard - heard.mean()) @ expected / size**2, (heard - expected).std() / size
        if share < 0.8 - 4 * doubt:
            raise InputError("has an echo that changes on the way: samples were dropped, or something moved")

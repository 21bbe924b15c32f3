"""The measured feedback paths, as the device's samples meet them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..readers.paths import at_device_rate, read_impulse_responses
from ..spec import Device, Feedback

MAX_PATHS = 256
MEASURED_SIGNATURE = b"# Measured by Stapes through the device: delay included."
EARLY_ENERGY = 1e-3  # less of a path than this, before one block has passed, is the measurement's noise


@dataclass(frozen=True)
class FeedbackPath:
    name: str
    measured: Floats  # from output samples to input samples, delay included
    known_to_hz: float  # half the rate at which it was measured
    block: int

    @property
    def taps(self) -> Floats:
        """What can be simulated: nothing returns within the first block. The bound covers all of it."""
        return np.pad(self.measured[self.block :], (self.block, 0))


def load_paths(feedback: Feedback, device: Device) -> tuple[FeedbackPath, ...]:
    rate, block = device.sample_rate_hz, device.block_samples
    # With no canceller the delay does not touch the design; double buffering stands in for it.
    delay = 2 * block if feedback.delay_samples is None else feedback.delay_samples
    paths: dict[str, FeedbackPath] = {}
    for source in feedback.paths:
        with source.file.open("rb") as file:
            if feedback.delay_samples and file.read(len(MEASURED_SIGNATURE)) == MEASURED_SIGNATURE:
                raise InputError(
                    f"{source.file}: includes the loop's delay, so feedback.delay_samples must be 0"
                )
        file_rate = feedback.sample_rate_hz or rate
        for recording in read_impulse_responses(source.file, file_rate, source.variable, source.columns):
            silent = min(delay, block)  # kept clear of the resampler's pre-ringing
            taps = np.pad(at_device_rate(recording, rate, delay - silent), (silent, 0))
            _check(taps, block, f"{source.file}: the path {recording.name!r}")
            name = recording.name if recording.name not in paths else f"{recording.name} ({len(paths) + 1})"
            paths[name] = FeedbackPath(name, taps, recording.sample_rate_hz / 2, block)
        if len(paths) > MAX_PATHS:
            raise InputError(f"there are more than {MAX_PATHS} paths")
    return tuple(paths.values())


def _check(taps: Floats, block: int, subject: str) -> None:
    if not taps.any():
        raise InputError(f"{subject} is all zeros; `paths = []` says that there is no acoustic path")
    energy = np.cumsum(taps**2)
    start = int(np.argmax(energy > EARLY_ENERGY * energy[-1]))
    if start < block:
        raise InputError(
            f"{subject} starts at sample {start}, but no output can return within one block of {block}; "
            "set feedback.delay_samples to the delay of the device's buffers and converters"
        )


def energy(paths: Sequence[FeedbackPath]) -> Floats:
    """Of all the paths together, sample by sample."""
    return (stack([path.taps for path in paths]) ** 2).sum(axis=0)


def stack(responses: Sequence[Floats], least: int = 0) -> Floats:
    """The responses as the rows of one array, at least `least` long."""
    length = max([least, *map(len, responses)])
    return np.array([np.pad(taps, (0, length - len(taps))) for taps in responses])

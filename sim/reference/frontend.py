"""The recogniser's front end: statics = DCT ln(mel |FFT|^2 + 1), with deltas and energy."""

import numpy as np

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.frontend import (
    DELTA_REACH,
    EMPHASIS,
    FFT_SIZE,
    HOP,
    STATICS,
    WINDOW,
    WINDOW_HOPS,
    Frontend,
)

from .fir import Fir


class ReferenceFrontend:
    """Samples are in int16 units, and frames in natural ones."""

    def __init__(self, design: Frontend) -> None:
        self._design = design
        self._reset()

    def _reset(self) -> None:
        self._low_pass = Fir(self._design.decimator.quantised)
        self._emphasis = Fir(np.array([1, -EMPHASIS]))
        self._sound = np.zeros(0)
        self._rows = np.zeros((0, STATICS + 1))  # statics and energy, waiting for their deltas

    def process(self, samples: Floats | Samples) -> Floats:
        """The frames that a whole number of hops completes."""
        design = self._design
        if len(samples) % design.hop_samples:
            raise ValueError(f"{len(samples)} samples are not whole hops of {design.hop_samples}")
        if len(samples):
            decimated = self._low_pass.process(samples.astype(float))[design.ratio - 1 :: design.ratio]
            self._sound = np.append(self._sound, self._emphasis.process(decimated))
        count = max(len(self._sound) // HOP - WINDOW_HOPS + 1, 0)
        windows = self._sound[design.first_sample + HOP * np.arange(count)[:, None] + np.arange(WINDOW)]
        self._sound = self._sound[HOP * count :]
        rows = measure(design, windows)
        if not len(self._rows):
            self._rows = np.repeat(rows[:1], DELTA_REACH, axis=0)
        return self._frames(rows)

    def flush(self) -> Floats:
        """The last frames of a clip. The front end is then fresh."""
        frames = self._frames(np.repeat(self._rows[-1:], DELTA_REACH, axis=0))
        self._reset()
        return frames

    def _frames(self, new_rows: Floats) -> Floats:
        rows = np.concatenate([self._rows, new_rows])
        self._rows = rows[-2 * DELTA_REACH :]
        now, steps = np.arange(DELTA_REACH, len(rows) - DELTA_REACH), np.arange(-DELTA_REACH, DELTA_REACH + 1)
        deltas = steps @ rows[now[:, None] + steps, :STATICS] / (steps @ steps)
        return np.hstack([rows[now, :STATICS], deltas, rows[now, STATICS:]])


def measure(design: Frontend, windows: Floats) -> Floats:
    """The statics and the energy of each row of emphasised samples."""
    bands = np.abs(np.fft.rfft(windows * design.window, FFT_SIZE)) ** 2 @ design.mel.T + 1
    return np.column_stack([np.log(bands) @ design.dct.T, 10 * np.log10(bands.sum(axis=1))])


def clip_features(design: Frontend, samples: Floats | Samples) -> Floats:
    """The frames of a clip's whole hops."""
    frontend = ReferenceFrontend(design)
    whole = len(samples) - len(samples) % design.hop_samples
    return np.concatenate([frontend.process(samples[:whole]), frontend.flush()])

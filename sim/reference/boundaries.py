"""Word boundaries, in dB."""

import numpy as np

from stapes.generator.design.boundaries import SMOOTHING_FRAMES, Boundaries


class ReferenceBoundaries:
    def __init__(self, design: Boundaries) -> None:
        self._design = design
        self._energies: list[float] = []
        self._background: list[float] = []  # the levels that the floor is taken from
        self.floor = 0.0
        self.restart(cut=False)

    def restart(self, cut: bool) -> None:
        """Sound that was lost counts as loud, so a word that touches it is too long."""
        self._levels = [np.inf if cut else -np.inf] * self._design.max_frames
        self._peak, self._quiet = -np.inf, 0

    def process(self, energy: float) -> int:
        """How many frames, up to this one, make a word: mostly 0."""
        design = self._design
        self._energies = [*self._energies[1:], energy] if self._energies else [energy] * SMOOTHING_FRAMES
        level = sum(self._energies) / SMOOTHING_FRAMES
        self._levels = [*self._levels[1:], level]
        self._background.append(level)
        if len(self._background) > design.floor_spans * design.span_frames:
            del self._background[: design.span_frames]
        self.floor, self._peak = min(self._background), max(self._peak, level)

        height = self._peak - self.floor
        bar = self.floor + max(design.rise_db, design.share_q4 / 16 * height)
        self._quiet = 0 if level > bar else self._quiet + 1
        if self._quiet < design.pause_frames:
            return 0
        # Back from the pause, the word reaches as far as the loud frames have no other pause between them.
        loud = np.append(0, 1 + np.flatnonzero(np.array(self._levels[::-1][design.pause_frames :]) > bar))
        frames = int(loud[np.argmax(np.diff(loud, append=np.inf) > design.pause_frames)])
        self.restart(cut=False)
        is_word = height >= design.peak_db and design.shortest_frames <= frames <= design.longest_frames
        return design.lead_frames + frames + design.pause_frames if is_word else 0

"""Word boundaries. Levels are sums of four energies, in dB Q9."""

from collections import deque

from stapes.generator.design.boundaries import SMOOTHING_FRAMES, Boundaries

_LOUD_Q9 = 1 << 20


class FixedBoundaries:
    def __init__(self, design: Boundaries) -> None:
        self._design, self._frames = design, 0
        self._energies_q7: deque[int] = deque(maxlen=SMOOTHING_FRAMES)
        self._minima_q9: deque[int] = deque(maxlen=design.floor_spans)
        self.floor = 0
        self.restart(cut=False)

    def restart(self, cut: bool) -> None:
        size = self._design.max_frames
        self._levels_q9 = deque([_LOUD_Q9 if cut else -_LOUD_Q9] * size, size)  # the newest first
        self._peak_q9, self._quiet = -_LOUD_Q9, 0

    def process(self, energy_q7: int) -> int:
        """How many frames, up to this one, make a word: mostly 0."""
        design, minima_q9 = self._design, self._minima_q9
        self._energies_q7.extend([energy_q7] * (1 if self._frames else SMOOTHING_FRAMES))
        level_q9 = sum(self._energies_q7)
        self._levels_q9.appendleft(level_q9)
        if self._frames % design.span_frames == 0:
            minima_q9.append(level_q9)
        self._frames += 1
        minima_q9[-1] = min(minima_q9[-1], level_q9)
        self.floor, self._peak_q9 = min(minima_q9), max(self._peak_q9, level_q9)

        height_q9 = self._peak_q9 - self.floor
        bar_q9 = self.floor + max(design.rise_q9, height_q9 * design.share_q4 >> 4)
        self._quiet = 0 if level_q9 > bar_q9 else self._quiet + 1
        if self._quiet < design.pause_frames:
            return 0
        frames = 0
        for back, earlier_q9 in enumerate(list(self._levels_q9)[design.pause_frames :], 1):
            if earlier_q9 > bar_q9 and back - frames <= design.pause_frames:
                frames = back
        self.restart(cut=False)
        if height_q9 < design.peak_q9 or not design.shortest_frames <= frames <= design.longest_frames:
            return 0
        return design.lead_frames + frames + design.pause_frames

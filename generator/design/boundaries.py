"""Word boundaries in a stream, from each frame's energy.

A frame's level is the mean energy of the last few. The floor is the least level of the last second and a
half, and the peak is the highest since the last pause. A frame is loud if it passes a bar between the two.
A word is a run of loud frames with a pause at each end.
"""

from dataclasses import dataclass

from .frontend import ENERGY_BITS

SMOOTHING_FRAMES = 4
LEVEL_STEPS_A_DB = SMOOTHING_FRAMES << ENERGY_BITS  # the integer level is a plain sum, so nothing rounds


@dataclass(frozen=True)
class Boundaries:
    max_frames: int  # of a word with its margins; a longer sound is none
    floor_spans: int = 8
    span_frames: int = 20
    rise_db: int = 2  # the bar is at least this far above the floor,
    share_q4: int = 7  # and at least this share of the way to the peak
    peak_db: int = 5  # the least height of a word above the floor
    shortest_frames: int = 8  # from the first loud frame to the last
    pause_frames: int = 30  # also the margin after a word
    lead_frames: int = 20  # the margin before; less than a pause

    @property
    def rise_q9(self) -> int:
        return self.rise_db * LEVEL_STEPS_A_DB

    @property
    def peak_q9(self) -> int:
        return self.peak_db * LEVEL_STEPS_A_DB

    @property
    def longest_frames(self) -> int:
        return self.max_frames - self.pause_frames - self.lead_frames

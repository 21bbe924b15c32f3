"""Where the word lies in a clip."""

import numpy as np

from ..arrays import Floats

WIDEN_FRAMES = 3
PAUSE_FRAMES = 40  # a longer gap parts the word from a click or a breath


def find_endpoints(energy_db: Floats) -> tuple[int, int]:
    """The word's first frame, and one past its last."""
    peak_db = energy_db.max()
    threshold_db = max(peak_db - 30, min(np.percentile(energy_db, 10) + 6, peak_db - 15))
    loud = np.flatnonzero(energy_db > threshold_db)
    sounds = np.split(loud, np.flatnonzero(np.diff(loud) > PAUSE_FRAMES) + 1)
    word = max(sounds, key=lambda frames: (energy_db[frames] - threshold_db).sum())
    return max(int(word[0]) - WIDEN_FRAMES, 0), min(int(word[-1]) + 1 + WIDEN_FRAMES, len(energy_db))

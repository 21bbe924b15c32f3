"""The recogniser as its caller sees it, on any engine. The names are those of the C API."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stapes.generator.arrays import Samples
from stapes.generator.design.chain import Design

NO_WORD = -1
Mode = IntEnum("Mode", ["FIND_WORDS", "KEY_DOWN", "KEY_UP"], start=0)


@dataclass(frozen=True)
class Word:
    """Confidence and scores are in the engine's own units."""

    end_sample: int
    frames: int
    scores: tuple[float, ...]
    nearest: int
    index: int  # NO_WORD if it was rejected
    confidence: float


class Listener(ABC):
    def __init__(self, design: Design) -> None:
        assert design.recogniser
        self.design, self.recogniser = design, design.recogniser

    @abstractmethod
    def hear(self, sound: Samples, stalled: bool = False) -> list[Word]:
        """Play whole blocks to the device, in open loop. A stalled main loop polls only when they end."""

    @abstractmethod
    def listen(self, mode: Mode) -> None: ...

    @abstractmethod
    def reject(self, on: bool) -> None: ...

    @abstractmethod
    def freeze(self, on: bool) -> None: ...

    @abstractmethod
    def enrol(self, index: int) -> None: ...

    @abstractmethod
    def reset_adaptation(self) -> None: ...

    @abstractmethod
    def init(self) -> None:
        """Start the whole device afresh."""

    def hear_clip(self, clip: Samples) -> Word | None:
        """Hold the key for the clip's whole blocks. One that is too short for a frame gives nothing."""
        block, hop = self.design.device.block_samples, self.recogniser.frontend.hop_samples
        delay = self.design.delay_samples if self.design.listens_to_output else 0
        length, lead, gap = len(clip) - len(clip) % block, -delay % block, hop + -hop % block
        if not length:
            return None
        # The clip is mirrored at its ends, since zeros would pass for a fall in the noise with an enhancer.
        padding = (lead, delay + gap)
        sound: NDArray[Any] = np.pad(clip[:length], padding, "symmetric")
        words = []
        parts = np.split(sound, [lead + delay, lead + delay + length])
        for mode, part in zip((Mode.KEY_UP, Mode.KEY_DOWN, Mode.KEY_UP), parts, strict=True):
            self.listen(mode)
            words += self.hear(part) if len(part) else []
        return words[-1] if words else None

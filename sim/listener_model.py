"""The recogniser's buffer and modes. They hold no arithmetic, so the model and the reference share them."""

from abc import abstractmethod
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stapes.generator.arrays import Samples
from stapes.generator.design.chain import Design

from .listener import NO_WORD, Listener, Mode, Word


class ListenerModel(Listener):
    frontend: Any
    boundaries: Any
    decoder: Any

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.init()

    @abstractmethod
    def _create_parts(self) -> None: ...

    @abstractmethod
    def _tap(self, sound: Samples) -> NDArray[Any]:
        """What the chain passes to the recogniser."""

    def init(self) -> None:
        self._create_parts()
        self._mode = self._buffer_mode = Mode.FIND_WORDS
        self._partial: NDArray[Any] = np.zeros(0, np.int16)
        self._first = self._cut = self._frozen = False
        self._samples = self._end_sample = self.overruns = 0
        self._rejecting, self._enrolling = True, NO_WORD
        self._restart(holding=False, cut=False)

    def listen(self, mode: Mode) -> None:
        self._mode = mode

    def reject(self, on: bool) -> None:
        self._rejecting = on

    def freeze(self, on: bool) -> None:
        self._frozen = on

    def enrol(self, index: int) -> None:
        self._enrolling = index

    def reset_adaptation(self) -> None:
        self.decoder.reset()

    def hear(self, sound: Samples, stalled: bool = False) -> list[Word]:
        hop = self.recogniser.frontend.hop_samples
        if self._mode != self._buffer_mode:
            self._buffer_mode, self._first, self._partial = self._mode, True, self._partial[:0]
        start, waiting = self._samples - len(self._partial), np.append(self._partial, self._tap(sound))
        self._samples += len(sound)
        hops = len(waiting) // hop
        kept = min(hops, self.recogniser.buffer_hops) if stalled else hops
        self._partial = waiting[hops * hop :]
        if not hops:
            return []
        words = self._change() + self._work(waiting[: kept * hop], start + kept * hop)
        self.overruns += hops - kept
        self._first, self._cut = False, kept < hops
        return words

    def _change(self) -> list[Word]:
        words = []
        if self._holding and self._first and not self._cut:
            for frame in self.frontend.flush():
                self._hold(frame)
            words = self._decide(len(self._frames))
        if self._first or self._cut:
            self._restart(self._mode == Mode.KEY_DOWN and not self._cut, self._cut)
        return words

    def _restart(self, holding: bool, cut: bool) -> None:
        self.frontend.flush()
        self.boundaries.restart(cut)
        self._frames: deque[NDArray[Any]] = deque(maxlen=self.recogniser.boundaries.max_frames)
        self._holding, self._loudest, self._since_loudest, self._full = holding, -np.inf, 0, False

    def _work(self, hops: NDArray[Any], end_sample: int) -> list[Word]:
        words = []
        if self._holding:
            for frame in self.frontend.process(hops):
                self._hold(frame)
        elif self._mode == Mode.FIND_WORDS:
            frames = self.frontend.process(hops)
            for later, frame in zip(reversed(range(len(frames))), frames, strict=True):
                self._end_sample = end_sample - later * self.recogniser.frontend.hop_samples
                self._frames.append(frame)
                words += self._decide(self.boundaries.process(frame[-1].item()))
        self._end_sample = end_sample
        return words

    def _hold(self, frame: NDArray[Any]) -> None:
        """Of a key held for too long, keep the frames about the loudest."""
        most = self.recogniser.boundaries.max_frames
        if frame[-1] > self._loudest:
            self._loudest, self._since_loudest = frame[-1], 0
            if self._full:
                self._frames.clear()
        self._full = len(self._frames) == most and self._since_loudest >= most // 2
        if not self._full:
            self._since_loudest += 1
            self._frames.append(frame)

    def _decide(self, count: int) -> list[Word]:
        if not count or not self._frames:
            return []
        frames, label = np.array(self._frames)[-count:], self._enrolling
        decision = self._decode(frames, not self._frozen or label != NO_WORD, self._rejecting, label)
        self._enrolling = NO_WORD if decision.accepted else label
        self._frames.clear()
        scores, nearest = tuple(decision.scores.tolist()), int(decision.word)
        index = nearest if decision.accepted else NO_WORD
        return [Word(self._end_sample % 2**32, len(frames), scores, nearest, index, decision.confidence)]

    def _decode(self, frames: NDArray[Any], learn: bool, reject: bool, label: int) -> Any:
        return self.decoder.hear(frames, learn, reject, label)

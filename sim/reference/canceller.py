"""The feedback canceller: e = x - G0 y."""

from stapes.generator.arrays import Floats
from stapes.generator.design.canceller import Canceller

from .fir import Fir


class ReferenceCanceller:
    def __init__(self, design: Canceller, block: int) -> None:
        self._model = Fir(design.model(quantised=False)[block:])

    def load(self, taps: Floats) -> None:
        """In place of the designed ones."""
        self._model.taps[-len(taps) :] = taps

    def process(self, heard: Floats, played: Floats) -> Floats:
        """`played` is the device's output, one block behind `heard`."""
        estimate = self._model.process(played).clip(-32768, 32767)
        return (heard - estimate).clip(-32768, 32767)

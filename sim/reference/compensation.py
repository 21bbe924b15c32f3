"""The compensation filter: w = Q e."""

from stapes.generator.design.compensation import Compensation

from .fir import Fir


class ReferenceCompensation(Fir):
    def __init__(self, design: Compensation) -> None:
        super().__init__(design.taps.real)

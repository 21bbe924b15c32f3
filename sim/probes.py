"""The values that the model and the C must agree on after every block."""

from dataclasses import dataclass

import numpy as np

from stapes.generator.arrays import Ints


@dataclass(frozen=True)
class Probe:
    stage: str
    member: str  # of the stage's C struct; empty for the device's output
    columns: slice  # of a trace, which has a row a block
    scalar: bool

    @property
    def size(self) -> int:
        return self.columns.stop - self.columns.start


class Probes:
    """Hands the model its arrays as parts of one row, so that tracing a block is one copy."""

    def __init__(self) -> None:
        self._row = np.zeros(4096, np.int32)
        self.all: list[Probe] = []

    @property
    def row(self) -> Ints:
        return self._row[: sum(probe.size for probe in self.all)]

    def array(self, stage: str, member: str, size: int, scalar: bool = False) -> Ints:
        """Ask in the order in which a block computes them, so that the first mismatch is the cause."""
        start = len(self.row)
        self.all.append(Probe(stage, member, slice(start, start + size), scalar))
        return self._row[start : start + size]

    def scalar(self, stage: str, member: str) -> Ints:
        return self.array(stage, member, 1, scalar=True)

    def read(self, trace: Ints, stage: str, member: str) -> Ints:
        """One probe's values, a row a block."""
        return next(trace[:, p.columns] for p in self.all if (p.stage, p.member) == (stage, member))

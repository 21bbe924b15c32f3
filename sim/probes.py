"""The values that the model and the C must agree on: after every block, or after every hop."""

from dataclasses import dataclass

import numpy as np

from stapes.generator.arrays import Ints


@dataclass(frozen=True)
class Probe:
    stage: str
    member: str  # of the stage's C struct; empty for the device's output
    columns: slice  # of its row
    scalar: bool
    rank: int  # in the order of computing

    @property
    def size(self) -> int:
        return self.columns.stop - self.columns.start


class Row:
    """The model's probed arrays are parts of one row, so that tracing them is one copy."""

    def __init__(self) -> None:
        self._store = np.zeros(8192, np.int32)
        self.probes: list[Probe] = []

    @property
    def values(self) -> Ints:
        return self._store[: sum(probe.size for probe in self.probes)]

    def read(self, trace: Ints, stage: str, member: str) -> Ints:
        """One probe's columns of a trace."""
        return next(trace[:, p.columns] for p in self.probes if (p.stage, p.member) == (stage, member))


class Probes:
    def __init__(self, hop_samples: int = 1) -> None:
        self.hop_samples = hop_samples
        self.block, self.hop = Row(), Row()

    def array(self, stage: str, member: str, size: int, hopwise: bool = False, scalar: bool = False) -> Ints:
        """Ask in the order of computing, so that the first mismatch is the cause."""
        row, rank = self.hop if hopwise else self.block, len(self.block.probes) + len(self.hop.probes)
        start = len(row.values)
        row.probes.append(Probe(stage, member, slice(start, start + size), scalar, rank))
        return row.values[start:]

    def scalar(self, stage: str, member: str) -> Ints:
        return self.array(stage, member, 1, scalar=True)

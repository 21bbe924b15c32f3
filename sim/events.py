"""What can happen to a device between two blocks. Levels are in tenths of a dB, as in the C."""

from dataclasses import dataclass

from stapes.generator.arrays import Floats


@dataclass(frozen=True)
class Volume:
    gain_db10: int


@dataclass(frozen=True)
class Trim:
    input_db10: int
    output_db10: int


@dataclass(frozen=True)
class Refit:
    fitting: bytes


@dataclass(frozen=True)
class NewPath:
    taps: Floats  # delay included


Control = Volume | Trim | Refit

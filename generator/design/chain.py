"""A design: every number of the device, decided once. Templates, models and the report only read it."""

from dataclasses import dataclass, fields

import numpy as np

from ..arrays import Floats
from ..spec import Device
from .canceller import Canceller
from .compensation import Compensation
from .fit import Fit
from .limiter import Limiter
from .paths import FeedbackPath
from .prescription import Prescription
from .stability import Certificate


@dataclass(frozen=True)
class Stages:
    """The signal's way through the device, in order. An absent stage is None."""

    canceller: Canceller | None = None
    compensation: Compensation | None = None
    limiter: Limiter | None = None

    @property
    def names(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name)]


@dataclass(frozen=True)
class Wearer:
    """What the aid is fitted to, and how that came out."""

    prescription: Prescription
    fit: Fit
    certificate: Certificate


@dataclass(frozen=True)
class Design:
    device: Device
    stages: Stages
    paths: tuple[FeedbackPath, ...] = ()
    wearer: Wearer | None = None
    notes: tuple[str, ...] = ()  # what the user should know about their files and settings

    def modelled_path(self, quantised: bool = True) -> Floats:
        """The path that leaves the loop open: the canceller's own model, or none."""
        return self.stages.canceller.model(quantised) if self.stages.canceller else np.zeros(0)

    @property
    def delay_samples(self) -> int:
        """From in[n] to out[n], without buffering or the compensation's minimum-phase response."""
        return 0

    @property
    def delay_ms(self) -> float:
        """With one block of buffering and the compensation's group delay."""
        spread = self.stages.compensation.group_delay_samples if self.stages.compensation else 0
        return 1000 * (self.delay_samples + self.device.block_samples + spread) / self.device.sample_rate_hz

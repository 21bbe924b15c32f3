"""A design: every number of the device, decided once. Templates, models and the report only read it."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Floats
from ..spec import Device
from .analysis import Analysis
from .bands import Bands
from .canceller import Canceller
from .compensation import Compensation
from .compression import Compression
from .controls import Controls
from .ear import Ear
from .ecss import Ecss
from .fit import Fit
from .framing import Task
from .guard import Guard
from .learned import Learned
from .limiter import Limiter
from .paths import FeedbackPath
from .prescription import SPEECH_DB_SPL, Prescription
from .probe import Probe
from .self_test import SelfTest
from .shadow import Shadow
from .stability import Certificate
from .tracker import Tracker

if TYPE_CHECKING:
    from .recogniser import Recogniser


@dataclass(frozen=True)
class Stages:
    """The signal's way through the device, in order. An absent stage is None."""

    controls: Controls | None = None
    ecss: Ecss | None = None
    canceller: Canceller | None = None
    shadow: Shadow | None = None  # these two listen at the side
    guard: Guard | None = None
    compensation: Compensation | None = None
    analysis: Analysis | None = None
    tracker: Tracker | None = None
    learned: Learned | None = None
    compression: Compression | None = None
    bands: Bands | None = None
    limiter: Limiter | None = None

    @property
    def names(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name)]

    @property
    def gain_rules(self) -> list[str]:
        """The stages that set band gains."""
        return [name for name in ("tracker", "learned", "compression") if name in self.names]

    @property
    def tasks(self) -> list[Task]:
        """The band engine's work in one hop."""
        names = ["analysis", *self.gain_rules, "bands"] if self.bands else []
        return [task for name in names for task in getattr(self, name).tasks]


@dataclass(frozen=True)
class Wearer:
    """What the aid is fitted to, and how that came out."""

    prescription: Prescription
    ear: Ear
    fits: dict[float, Fit]  # by the level of speech in dB SPL; several with compression
    certificate: Certificate

    @property
    def fit(self) -> Fit:
        return self.fits[SPEECH_DB_SPL]


@dataclass(frozen=True)
class Design:
    device: Device
    stages: Stages
    paths: tuple[FeedbackPath, ...] = ()
    wearer: Wearer | None = None
    notes: tuple[str, ...] = ()  # what the user should know about their files and settings
    recogniser: "Recogniser | None" = None  # beside the chain, outside the audio interrupt
    listens_to_output: bool = False  # or else to the input, less any feedback
    probe: Probe | None = None
    self_test: SelfTest | None = None

    @property
    def parts(self) -> list[str]:
        return self.stages.names + ["recogniser"] * bool(self.recogniser)

    def modelled_path(self, quantised: bool = True) -> Floats:
        """The path that leaves the loop open: the canceller's own model, or none."""
        return self.stages.canceller.model(quantised) if self.stages.canceller else np.zeros(0)

    @property
    def delay_samples(self) -> int:
        """From in[n] to out[n], without buffering or the compensation's minimum-phase response."""
        return sum(stage.delay_samples for stage in (self.stages.ecss, self.stages.bands) if stage)

    @property
    def delay_ms(self) -> float:
        """With one block of buffering and the compensation's group delay."""
        spread = self.stages.compensation.group_delay_samples if self.stages.compensation else 0
        return 1000 * (self.delay_samples + self.device.block_samples + spread) / self.device.sample_rate_hz

"""Many ears against one device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import StapesError
from ..readers.audiogram import audiogram_of
from ..readers.ears import Ear
from ..spec import Spec
from .aid import fit_wearer
from .chain import Design
from .inputs import with_compression
from .prescription import NAL_HZ, nal

MET, LIMITED, MISSED, ERROR = "met", "limited", "missed", "error"
_MISSED_DB = 1  # of fit error, where stability is not the cause


class Outcome(NamedTuple):
    status: str
    notes: str
    loss_db_hl: float | None = None  # the mean threshold at 0.5, 1, 2 and 4 kHz
    fit_error_db: float | None = None
    margin_db: float | None = None  # proved
    shortfalls_db: Sequence[float] = ()  # of what stability allows, below the target, at each of NAL_HZ


def fit_ears(spec: Spec, design: Design, ears: Sequence[Ear]) -> list[Outcome]:
    """The spec's rule and compression, on the design's canceller and bound. A bad ear is an outcome too."""
    outcomes = []
    for ear in ears:
        try:
            outcomes.append(_fit_ear(spec, design, ear))
        except StapesError as error:
            outcomes.append(Outcome(ERROR, str(error)))
    return outcomes


def _fit_ear(spec: Spec, design: Design, ear: Ear) -> Outcome:
    assert spec.fitting and design.wearer
    audiogram = audiogram_of(ear)
    targets = with_compression(spec, nal(audiogram, spec.fitting.rule))
    _, wearer = fit_wearer(spec, design.stages, targets, design.wearer.ear, design.wearer.certificate.bound)
    fit, certificate = wearer.fit, wearer.certificate
    loss = np.interp(
        np.log([500, 1000, 2000, 4000]), np.log(audiogram.frequencies_hz), audiogram.thresholds_db_hl
    )
    short = np.interp(NAL_HZ, fit.frequencies_hz, np.maximum(fit.target_db - fit.allowed_db, 0))
    return Outcome(
        LIMITED if fit.shortfalls else MISSED if fit.error_db > _MISSED_DB else MET,
        " ".join([*(f"{shortfall}." for shortfall in fit.shortfalls), *audiogram.notes]),
        round(float(loss.mean()), 1),
        round(fit.error_db, 2),
        round(certificate.margin_db, 2) if certificate.bound.parts else None,
        short.round(1).tolist(),
    )

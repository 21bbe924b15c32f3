"""Reads the files that a spec names, and blames the right key for what is wrong with them."""

from pathlib import Path

import numpy as np

from ..errors import InputError
from ..readers.audiogram import read_audiogram
from ..readers.curves import Curve, read_curve, read_gains, read_response
from ..spec import Feedback, Fitting, Spec
from ..spec_file import blame
from .compression import compressed
from .ear import Ear
from .prescription import SPEECH_DB_SPL, Prescription, nal


def load_prescription(spec: Spec, fitting: Fitting) -> Prescription:
    return with_compression(spec, _as_given(spec, fitting))


def with_compression(spec: Spec, prescription: Prescription) -> Prescription:
    """With compression, its lowest level is the knee. Without, it has the level of speech alone."""
    compression = spec.compression
    if not compression:
        return prescription.at_speech_level()
    knee_db_spl, chosen = compression.knee_db_spl, compression.model_fields_set
    if len(prescription.gains_db) > 1 and "knee_db_spl" not in chosen:
        knee_db_spl = min(prescription.gains_db)
    return compressed(prescription, compression.ratio, knee_db_spl)


def _as_given(spec: Spec, fitting: Fitting) -> Prescription:
    with blame(spec, "fitting.audiogram"):
        audiogram = (
            read_audiogram(fitting.audiogram, fitting.listener, fitting.ear) if fitting.audiogram else None
        )
    if not fitting.gains:
        assert audiogram
        return nal(audiogram, fitting.rule)
    with blame(spec, "fitting.gains"):
        gains = {level or SPEECH_DB_SPL: curve for level, curve in read_gains(fitting.gains).items()}
    return Prescription(f"the gains in {fitting.gains.name}", gains, audiogram)


def load_ear(spec: Spec) -> Ear:
    device, curves = spec.device, {}
    assert device.input_full_scale_db_spl and device.output_full_scale_db_spl
    for key, file in spec.responses:
        with blame(spec, f"responses.{key}"):
            curves[key] = read_response(file, device.sample_rate_hz) if file else None
    return Ear(device.output_full_scale_db_spl - device.input_full_scale_db_spl, **curves)


def load_uncertainty(spec: Spec, feedback: Feedback) -> Curve:
    given = feedback.uncertainty
    if not isinstance(given, Path):
        return Curve(np.ones(1), np.full(1, given))
    with blame(spec, "feedback.uncertainty"):
        curve = read_curve(given)
        if curve.values.max() > 10:
            raise InputError(f"{given}: its values must be plain ratios from 0 to 10, not dB or per cent")
    return curve

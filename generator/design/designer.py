"""From a spec to a design: reads the files that it names, and designs each stage in turn."""

from pathlib import Path

import numpy as np

from ..errors import InputError
from ..readers.audiogram import read_audiogram
from ..readers.curves import Curve, read_curve, read_gains, read_response
from ..spec import Feedback, Fitting, Spec
from ..spec_file import blame
from .canceller import Canceller, design_canceller
from .chain import Design, Stages, Wearer
from .compensation import design_compensation
from .ear import Ear
from .fit import assess_fit
from .limiter import design_limiter
from .paths import FeedbackPath, load_paths
from .prescription import SPEECH_DB_SPL, Prescription, nal
from .spectrum import ceiling
from .stability import Bound, Certificate, mismatch_bound


def design(spec: Spec) -> Design:
    """Design every stage that the spec asks for."""
    device, fitting, feedback = spec.device, spec.fitting, spec.feedback
    assert fitting and feedback and device.output_full_scale_db_spl
    rate, block = device.sample_rate_hz, device.block_samples
    prescription, ear = _prescribe(spec, fitting), _ear(spec)
    with blame(spec, "feedback.paths"):
        paths = load_paths(feedback, device)
        canceller = design_canceller(paths, feedback.taps, block) if paths and feedback.taps else None
    bound = _bound(spec, feedback, paths, canceller)

    wanted = ear.filter_gain(np.linspace(0, rate / 2, bound.cells + 1), prescription)
    with blame(spec, "fitting"):
        compensation = design_compensation(wanted, bound.cap, fitting.taps, rate)
    taps = compensation.taps
    certificate = Certificate(bound, ceiling(taps.quantised, bound.cells))
    wearer = Wearer(
        prescription, assess_fit(taps.quantised, prescription, ear, bound, bound.cap), certificate
    )

    resonance_db = max(ear.receiver.values.max(), 0) if ear.receiver else 0
    headroom_db = device.output_full_scale_db_spl + resonance_db - device.max_output_db_spl
    with blame(spec, "device.max_output_db_spl"):
        limiter = design_limiter(headroom_db, taps.frac_bits, rate, block)
    stages = Stages(canceller, compensation, limiter)
    return Design(device, stages, paths, wearer, _notes(feedback, fitting, wearer, paths, rate))


def _prescribe(spec: Spec, fitting: Fitting) -> Prescription:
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


def _ear(spec: Spec) -> Ear:
    device, curves = spec.device, {}
    assert device.input_full_scale_db_spl and device.output_full_scale_db_spl
    for key, file in spec.responses:
        with blame(spec, f"responses.{key}"):
            curves[key] = read_response(file, device.sample_rate_hz) if file else None
    return Ear(device.output_full_scale_db_spl - device.input_full_scale_db_spl, **curves)


def _bound(
    spec: Spec, feedback: Feedback, paths: tuple[FeedbackPath, ...], canceller: Canceller | None
) -> Bound:
    given = feedback.uncertainty
    with blame(spec, "feedback.uncertainty"):
        uncertainty = read_curve(given) if isinstance(given, Path) else Curve(np.ones(1), np.full(1, given))
        if uncertainty.values.min() < 0 or uncertainty.values.max() > 10:
            raise InputError(f"{given}: its values must be plain ratios from 0 to 10, not dB or per cent")
    model = canceller.model() if canceller else np.zeros(0)
    cover_no_path = "uncertainty" not in feedback.model_fields_set
    return mismatch_bound(
        paths, model, uncertainty, spec.device.sample_rate_hz, feedback.margin_db, cover_no_path
    )


def _notes(
    feedback: Feedback, fitting: Fitting, wearer: Wearer, paths: tuple[FeedbackPath, ...], rate: int
) -> tuple[str, ...]:
    audiogram, fit = wearer.prescription.audiogram, wearer.fit
    notes = list(audiogram.notes) if audiogram else []
    if (lost_db := fit.error_db - fit.least_error_db) > 1:
        notes.append(
            f"{fitting.taps} taps add {lost_db:.1f} dB to the fit error; more fitting.taps would help"
        )
    if (known_hz := min((path.known_to_hz for path in paths), default=rate)) < rate / 2:
        notes.append(f"the paths end at {known_hz:g} Hz; above that, feedback is taken to be at their peak")
    if paths and not feedback.taps and "uncertainty" in feedback.model_fields_set:
        notes.append(
            "feedback.uncertainty is relative to the canceller's model, so with no canceller it is unused"
        )
    return tuple(notes)

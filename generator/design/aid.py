"""Fits the device to its wearer: canceller, bound, compensation, compression and limiter, in that order."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..spec import Device, Feedback, Spec
from ..spec_file import blame
from .canceller import design_canceller
from .chain import Design, Stages, Wearer
from .compensation import design_compensation
from .compression import design_compression
from .controls import design_controls
from .ear import Ear
from .fit import assess_fit
from .guard import design_guard
from .inputs import load_ear, load_prescription, load_uncertainty
from .limiter import design_limiter
from .paths import FeedbackPath, load_paths
from .prescription import SPEECH_DB_SPL, Prescription
from .probe import design_probe
from .shadow import ROOM, design_shadow
from .spectrum import amplitude, ceiling, db
from .stability import Bound, Certificate, mismatch_bound

COMPRESSION_LEVELS_DB_SPL = (50.0, SPEECH_DB_SPL, 80.0)


def design_aid(spec: Spec, stages: Stages) -> Design:
    """`stages` are those that do not depend on the wearer."""
    device, feedback = spec.device, spec.feedback
    assert spec.fitting and feedback
    prescription, ear = load_prescription(spec, spec.fitting), load_ear(spec)
    with blame(spec, "feedback.paths"):
        paths = load_paths(feedback, device)
        stages = _against_feedback(stages, device, feedback, paths) if paths else stages
    canceller = stages.canceller
    bound = mismatch_bound(
        paths,
        canceller.model() if canceller else np.zeros(0),
        load_uncertainty(spec, feedback),
        device.sample_rate_hz,
        feedback.margin_db,
        cover_no_path="uncertainty" not in feedback.model_fields_set,
    )
    stages, wearer = fit_wearer(spec, stages, prescription, ear, bound)
    assert stages.limiter
    with blame(spec, "feedback.probe_db_spl"):
        probe = (
            design_probe(device, feedback.probe_db_spl, stages.limiter.limit, ear.resonance_db)
            if feedback.probe
            else None
        )
    design = Design(device, stages, paths, wearer, probe=probe)
    return replace(design, notes=tuple(_notes(spec, feedback, design, wearer)))


def _against_feedback(
    stages: Stages, device: Device, feedback: Feedback, paths: tuple[FeedbackPath, ...]
) -> Stages:
    growth = ROOM if feedback.adaptive else 1
    canceller = (
        design_canceller(paths, feedback.taps, device.block_samples, growth) if feedback.taps else None
    )
    if not feedback.adaptive:
        return replace(stages, canceller=canceller)
    band_delay = stages.bands.delay_samples if stages.bands else 0
    guard = design_guard(device, paths, band_delay, bool(canceller))
    shadow = (
        design_shadow(canceller, paths, device, guard, band_delay, feedback.extra_gain_db > 0)
        if canceller
        else None
    )
    return replace(stages, canceller=canceller, shadow=shadow, guard=guard)


def fit_wearer(
    spec: Spec, stages: Stages, prescription: Prescription, ear: Ear, bound: Bound
) -> tuple[Stages, Wearer]:
    device, bands, settings = spec.device, stages.bands, spec.compression
    assert spec.fitting and spec.feedback and device.output_full_scale_db_spl
    rate, later_gain = device.sample_rate_hz, bands.energy_gain if bands else 1
    edges_hz, cap = (
        np.linspace(0, rate / 2, bound.cells + 1),
        bound.cap * amplitude(spec.feedback.extra_gain_db) / later_gain,
    )
    wanted = np.max(
        [ear.filter_gain(edges_hz, prescription, level) for level in prescription.gains_db], axis=0
    )
    with blame(spec, "fitting"):
        compensation = design_compensation(wanted, cap, spec.fitting.taps, rate)
    taps = compensation.taps.quantised
    certificate = Certificate(bound, later_gain * ceiling(taps, bound.cells), spec.feedback.extra_gain_db)

    compression, filters = None, {SPEECH_DB_SPL: taps}
    if settings and bands and stages.analysis:
        timing = settings.attack_ms, settings.release_ms
        with blame(spec, "fitting.gains"):
            compression = design_compression(
                prescription, ear, taps, stages.analysis, bands, device.full_scale_db_spl, *timing
            )
        filters = {
            level: np.convolve(taps, bands.response(compression.speech_gains(level)))
            for level in COMPRESSION_LEVELS_DB_SPL
        }
    fits = {level: assess_fit(filters[level], prescription, level, ear, bound, cap) for level in filters}

    headroom_db = device.output_full_scale_db_spl + ear.resonance_db - device.max_output_db_spl
    with blame(spec, "device.max_output_db_spl"):
        limiter = design_limiter(headroom_db, rate, device.block_samples)
    controls = design_controls(limiter, compensation, compression, _identity(spec, stages, ear, bound))
    stages = replace(
        stages, controls=controls, compensation=compensation, compression=compression, limiter=limiter
    )
    return stages, Wearer(prescription, ear, fits, certificate)


def _identity(spec: Spec, stages: Stages, ear: Ear, bound: Bound) -> list[ArrayLike]:
    """What a fitting's levels and its certificate rest on. A firmware refuses one made for other numbers."""
    device, canceller, bands = spec.device, stages.canceller, stages.bands
    assert spec.feedback
    return [
        [device.sample_rate_hz, device.block_samples, device.full_scale_db_spl, ear.calibration_db],
        [spec.feedback.extra_gain_db, bands.energy_gain if bands else 1],
        canceller.model() if canceller else [],
        db(bound.cap.reshape(16, -1).min(axis=1)).round(1),
        *(curve.values.round(1) if curve else [0] for curve in (ear.microphone, ear.receiver)),
    ]


def _notes(spec: Spec, feedback: Feedback, design: Design, wearer: Wearer) -> Iterator[str]:
    audiogram, fit, rate = wearer.prescription.audiogram, wearer.fit, design.device.sample_rate_hz
    yield from audiogram.notes if audiogram else ()
    if (lost_db := fit.error_db - fit.least_error_db) > 1:
        yield f"the filter's length adds {lost_db:.1f} dB to the fit error; more fitting.taps would help"
    if (known_hz := min((path.known_to_hz for path in design.paths), default=rate)) < rate / 2:
        yield f"the paths end at {known_hz:g} Hz; above that, feedback is taken to be at their peak"
    if design.paths and not feedback.taps and "uncertainty" in feedback.model_fields_set:
        yield "feedback.uncertainty is relative to the canceller's model, so with no canceller it is unused"
    if design.stages.shadow and not design.stages.shadow.covers:
        yield "the canceller is too short for the paths, so it adapts only after a howl; raise feedback.taps"
    if spec.compression and design.stages.compression:
        if "ratio" in spec.compression.model_fields_set and len(wearer.prescription.gains_db) > 2:
            yield "compression.ratio is unused: the gains at several input levels set the ratios"
        for key in ("attack_ms", "release_ms"):
            wanted, got = getattr(spec.compression, key), getattr(design.stages.compression, key)
            if abs(got - wanted) > max(1, 0.1 * wanted):
                yield f"compression.{key} is {wanted:g}, but the analysis allows no nearer than {got:.1f}"

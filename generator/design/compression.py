"""Multiband compression: each band turns Q down to the target for the level that it hears."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints
from ..errors import InputError
from ..readers.curves import Curve
from .analysis import LEVEL_BITS, Analysis
from .bands import Bands
from .ear import Ear
from .framing import Task
from .prescription import SPEECH_DB_SPL, Prescription
from .spectrum import basis
from .speech import detector_excess_db, speech_spectrum
from .taps import quantise

SLOPE_BITS = 12
RATE_BITS = 14
DB_PER_LEVEL = 10 * np.log10(2)
TOP_DB_SPL = 130.0
MAX_SLOPE_Q12 = 1 << SLOPE_BITS  # 2 dB of gain for each dB of level
MAX_SEGMENTS = 8  # the same for every wearer, so that any fitting suits the firmware

# ANSI S3.22: a tone steps between two levels, and the output settles to within so many dB.
_STEP_HZ, _STEP_DB_SPL, _ATTACK_WITHIN_DB, _RELEASE_WITHIN_DB = 2000.0, (55.0, 90.0), 3, 4
_LEAST_TIMED_CHANGE = 1.5  # 9 dB; a curve that moves less is timed as if its ratio were 2


@dataclass(frozen=True)
class Curves:
    """Each band's gain (log2 of amplitude) against its level above the knee: straight between corners."""

    knees: Floats | Ints  # a level for each band
    at_knee: Floats | Ints
    corners: Floats | Ints  # from 0, the same for all bands
    slopes: Floats | Ints  # bands x segments


@dataclass(frozen=True)
class Compression:
    knee_db_spl: float
    real: Curves
    integers: Curves  # Q9, with slopes in Q12
    attack: float  # the share of a rise that the detector follows in one hop
    release: float
    attack_ms: float  # as designed: the mean over where in a hop the step falls
    release_ms: float

    max_segments = MAX_SEGMENTS

    @property
    def attack_q14(self) -> int:
        return int(quantise(self.attack, RATE_BITS))

    @property
    def release_q14(self) -> int:
        return int(quantise(self.release, RATE_BITS))

    @property
    def tasks(self) -> tuple[Task, ...]:
        bands, segments = self.real.slopes.shape
        return (
            Task("compression", "detect", 1, 1, 14 * bands),
            Task("compression", "gains", bands, 1, 35 + 16 * segments),
        )

    def speech_gains(self, level_db_spl: float) -> Floats:
        """The band gains for speech at this overall level."""
        return 2 ** _log_gains(self.real, (level_db_spl - self.knee_db_spl) / DB_PER_LEVEL)


def compressed(linear: Prescription, ratio: float, knee_db_spl: float) -> Prescription:
    """Targets from the knee up: by the ratio about speech level, or through those given at several levels."""
    levels, hz = sorted(linear.gains_db), linear.frequencies_hz
    given = np.array([linear.gain_db(hz, level) for level in levels])
    if len(levels) == 1:
        levels, below, above = [max(levels[0], knee_db_spl)], 1 / ratio - 1, 1 / ratio - 1
    else:
        below, above = (np.diff(given, axis=0) / np.diff(levels)[:, None]).clip(-1, 0)[[0, -1]]

    def target(level: float) -> Curve:
        beyond = below * min(level - levels[0], 0) + above * max(level - levels[-1], 0)
        return Curve(hz, linear.gain_db(hz, level) + beyond)

    inner = [level for level in levels if level > knee_db_spl and len(levels) > 1]
    corners = [knee_db_spl, *inner, TOP_DB_SPL]
    return replace(linear, gains_db={level: target(level) for level in sorted(set(corners))})


def design_compression(
    targets: Prescription,
    ear: Ear,
    compensation: Floats,
    analysis: Analysis,
    bands: Bands,
    full_scale_db_spl: float,
    attack_ms: float,
    release_ms: float,
) -> Compression:
    rate, hz, knee_db_spl = analysis.framing.sample_rate_hz, analysis.centres_hz, min(targets.gains_db)
    # A vent bends the curves, so that they need a corner more.
    levels = np.array(
        sorted({*targets.gains_db, *([max(SPEECH_DB_SPL + 15, knee_db_spl)] if ear.vent else [])})
    )
    if len(levels) > MAX_SEGMENTS + 1:
        raise InputError(f"has gains at more than {MAX_SEGMENTS - 1} input levels")
    # Against Q as it came out, so that gain which stability took is not taken again.
    achieved = np.maximum(np.abs(basis(2 * np.pi * hz / rate, len(compensation)) @ compensation), 1e-6)
    gains = np.log2([ear.filter_gain(hz, targets, level) / achieved for level in levels])
    corners = (levels - knee_db_spl) / DB_PER_LEVEL
    slopes = (np.diff(gains, axis=0).T / np.diff(corners)).clip(-1, 1)

    def levels_of(level_db_spl: float, frequencies_hz: Floats, shares: Floats) -> Floats:
        power = 32768**2 / 2 * 10 ** ((level_db_spl - full_scale_db_spl) / 10)
        return analysis.levels_of(frequencies_hz, power * shares)[analysis.wide]

    mean_knees = levels_of(knee_db_spl, *speech_spectrum(rate))
    tone = [levels_of(level, np.array([_STEP_HZ]), np.ones(1)) for level in _STEP_DB_SPL]
    band = int(np.abs(hz - _STEP_HZ).argmin())
    # The rates set where speech is read, and so the knees, which set how far the test tone moves the gain.
    knees = mean_knees
    for _ in range(2):
        low, high = (level[band] - knees[band] for level in tone)
        curve = Curves(np.zeros(1), gains[0, [band]], corners, slopes[[band]])
        if _log_gains(curve, low) - _log_gains(curve, high) < _LEAST_TIMED_CHANGE:
            curve = Curves(np.zeros(1), np.zeros(1), np.array([low, high]), np.array([[-0.25]]))
        attack, attack_got_ms = _rate_for(attack_ms, low, high, _ATTACK_WITHIN_DB, curve, analysis, bands)
        release, release_got_ms = _rate_for(release_ms, high, low, _RELEASE_WITHIN_DB, curve, analysis, bands)
        knees = mean_knees + detector_excess_db(attack, release) / DB_PER_LEVEL

    real = Curves(knees, gains[0], corners, slopes)
    knees_q9, at_knee_q9, corners_q9 = (quantise(x, LEVEL_BITS) for x in (knees, gains[0], corners))
    integers = Curves(knees_q9, at_knee_q9, corners_q9, quantise(slopes, SLOPE_BITS))
    return Compression(knee_db_spl, real, integers, attack, release, attack_got_ms, release_got_ms)


def _log_gains(curves: Curves, above_knee: Floats | float) -> Floats:
    spans = np.clip(np.asarray(above_knee)[..., None] - curves.corners[:-1], 0, np.diff(curves.corners))
    return np.minimum(curves.at_knee + (curves.slopes * spans).sum(axis=-1), 0)


def _rate_for(
    wanted_ms: float,
    start: float,
    end: float,
    within_db: float,
    curve: Curves,
    analysis: Analysis,
    bands: Bands,
) -> tuple[float, float]:
    """The rate whose step response, window and delays included, is nearest the time; and its time."""
    framing, energy = analysis.framing, np.cumsum(analysis.window[::-1] ** 2)
    hops = round(1.5 * wanted_ms / framing.hop_ms) + 2 * analysis.window_hops
    rates = np.geomspace(1, min(0.1 * framing.hop_ms / wanted_ms, 0.1), 200)[:, None]
    since_step = np.linspace(0, framing.hop, 16, endpoint=False).astype(int)
    level, unsettled = np.full((len(rates), len(since_step)), start), np.zeros((len(rates), len(since_step)))
    for hop in range(hops):
        new = energy[np.minimum(since_step + hop * framing.hop, len(energy) - 1)] / energy[-1]
        level += rates * (np.log2(2**start + new * (2**end - 2**start)) - level)
        unsettled += 2 * DB_PER_LEVEL * np.abs(_log_gains(curve, level) - _log_gains(curve, end)) > within_db
    samples = since_step + 1 + unsettled * framing.hop + framing.lateness - bands.delay_samples
    times_ms = 1000 * np.maximum(samples, 0).mean(axis=1) / framing.sample_rate_hz
    best = int(np.abs(times_ms - wanted_ms).argmin())
    return float(rates[best, 0]), float(times_ms[best])

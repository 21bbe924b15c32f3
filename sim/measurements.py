"""Measurements of the fixed-point model in open loop, made as on a bench."""

from dataclasses import dataclass, replace

import numpy as np

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.chain import Design

from .fixed.chain import FixedModel
from .signals import at_level, speech_noise, to_samples, whole_blocks


@dataclass(frozen=True)
class GainCurves:
    levels_db_spl: Floats
    frequencies_hz: Floats
    gains_db: Floats  # from input to output samples, levels x frequencies


def without_enhancer(design: Design) -> Design:
    """An enhancer takes any steady test sound for noise."""
    return replace(design, stages=replace(design.stages, tracker=None))


def play(design: Design, sound: Samples) -> Samples:
    """The output, moved back by the device's delay."""
    padded = whole_blocks(np.pad(sound, (0, design.delay_samples)), design.device.block_samples)
    return FixedModel(design).process(padded).out[design.delay_samples :][: len(sound)]


def band_gains_db(sound: Samples, out: Samples, frequencies_hz: Floats, sample_rate_hz: int) -> Floats:
    """The gain in the third of an octave about each frequency."""
    hz = np.fft.rfftfreq(len(sound), 1 / sample_rate_hz)
    near = np.abs(np.log2(np.maximum(hz, 1) / frequencies_hz[:, None])) <= 1 / 6
    before, after = (near @ np.abs(np.fft.rfft(signal)) ** 2 for signal in (sound, out))
    return 10 * np.log10(np.maximum(after, 1) / np.maximum(before, 1))


def gain_curves(design: Design, levels_db_spl: Floats, frequencies_hz: Floats) -> GainCurves:
    """The settled gain for steady noise with the spectrum of speech."""
    rate, compression = design.device.sample_rate_hz, design.stages.compression
    settle_s = 0.15 + (2 * max(compression.attack_ms, compression.release_ms) / 1000 if compression else 0)
    noise, gains = speech_noise(settle_s + 0.25, rate), []
    for level in levels_db_spl:
        sound = to_samples(at_level(noise, level, design.device.full_scale_db_spl))
        out = play(without_enhancer(design), sound)
        gains.append(band_gains_db(sound[-rate // 4 :], out[-rate // 4 :], frequencies_hz, rate))
    return GainCurves(levels_db_spl, frequencies_hz, np.array(gains))


def settling_ms(design: Design, start_s: float = 0) -> tuple[float, float]:
    """Attack and release after ANSI S3.22: a 2 kHz tone steps from 55 to 90 dB SPL and back.

    They are the times until the output stays within 3 and 4 dB of where it ends.
    """
    rate, compression = design.device.sample_rate_hz, design.stages.compression
    hold = round(
        rate
        * (
            0.3
            + start_s
            + (4 * max(compression.attack_ms, compression.release_ms) / 1000 if compression else 0)
        )
    )
    envelope = np.repeat(10 ** (np.array([55, 90, 55]) / 20), hold) / 10 ** (
        design.device.full_scale_db_spl / 20
    )
    phase = 2 * np.pi * 2000 / rate * np.arange(3 * hold)
    out = play(without_enhancer(design), to_samples(32767 * envelope * np.sin(phase)))
    cycle = np.ones(round(rate / 1000))  # two of them
    level_db = 20 * np.log10(np.abs(np.convolve(out * np.exp(-1j * phase), cycle, "same")) + 1e-9)

    def settles(levels_db: Floats, within_db: float) -> float:
        levels_db = levels_db[: -rate // 20]  # the filter hears the next step coming
        outside = np.flatnonzero(np.abs(levels_db - levels_db[-1]) > within_db)
        return 1000 * float(outside.max(initial=0)) / rate

    return settles(level_db[hold : 2 * hold], 3), settles(level_db[2 * hold :], 4)

"""Measurements of a running device, made as on a bench."""

from dataclasses import dataclass, replace

import numpy as np

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.chain import Design

from .fixed.chain import FixedModel
from .signals import at_level, speech_noise, to_samples
from .simulation import Running


@dataclass(frozen=True)
class GainCurves:
    levels_db_spl: Floats
    frequencies_hz: Floats
    gains_db: Floats  # from input to output samples, levels x frequencies


def without_enhancer(design: Design) -> Design:
    """An enhancer takes any steady test sound for noise, so it is kept from attenuating."""
    tracker = replace(design.stages.tracker, floor=1.0) if design.stages.tracker else None
    learned = replace(design.stages.learned, floor=1.0) if design.stages.learned else None
    stages = replace(design.stages, tracker=tracker, learned=learned, ecss=None)
    return replace(design, stages=stages, recogniser=None, self_test=None)


def play(device: Design | Running, sound: Samples) -> Samples:
    """The output, moved back by the device's delay. A design is run afresh, in open loop."""
    running = device if isinstance(device, Running) else Running(device, FixedModel(device))
    delay = running.design.delay_samples
    return running.process(np.pad(sound, (0, delay)))[delay:]


def settling_s(design: Design) -> float:
    """Long enough for the limiter and the compressor."""
    compression = design.stages.compression
    return 0.1 + (2 * max(compression.attack_ms, compression.release_ms) / 1000 if compression else 0)


def band_gains_db(sound: Samples, out: Samples, frequencies_hz: Floats, sample_rate_hz: int) -> Floats:
    """The gain in the third of an octave about each frequency."""
    hz = np.fft.rfftfreq(len(sound), 1 / sample_rate_hz)
    near = np.abs(np.log2(np.maximum(hz, 1) / frequencies_hz[:, None])) <= 1 / 6
    before, after = (near @ np.abs(np.fft.rfft(signal)) ** 2 for signal in (sound, out))
    return 10 * np.log10(np.maximum(after, 1) / np.maximum(before, 1))


def gain_curves(design: Design, levels_db_spl: Floats, frequencies_hz: Floats) -> GainCurves:
    """The settled gain for steady noise with the spectrum of speech."""
    rate = design.device.sample_rate_hz
    noise, gains = speech_noise(settling_s(design) + 0.3, rate), []
    for level in levels_db_spl:
        sound = to_samples(at_level(noise, level, design.device.full_scale_db_spl))
        out = play(without_enhancer(design), sound)
        gains.append(band_gains_db(sound[-rate // 4 :], out[-rate // 4 :], frequencies_hz, rate))
    return GainCurves(levels_db_spl, frequencies_hz, np.array(gains))


def settling_ms(device: Design | Running, start_s: float = 0) -> tuple[float, float]:
    """Attack and release after ANSI S3.22: a 2 kHz tone steps from 55 to 90 dB SPL and back.

    They are the times until the output stays within 3 and 4 dB of where it ends.
    """
    design = device.design if isinstance(device, Running) else device
    rate = design.device.sample_rate_hz
    hold = round(rate * (0.1 + start_s + 2 * settling_s(design)))
    envelope = np.repeat(10 ** ((np.array([55, 90, 55]) - design.device.full_scale_db_spl) / 20), hold)
    phase = 2 * np.pi * 2000 / rate * np.arange(3 * hold)
    out = play(device, to_samples(32767 * envelope * np.sin(phase)))
    cycle = np.ones(round(rate / 1000))  # two of them
    level_db = 20 * np.log10(np.abs(np.convolve(out * np.exp(-1j * phase), cycle, "same")) + 1e-9)

    def settles(levels_db: Floats, within_db: float) -> float:
        levels_db = levels_db[: -rate // 20]  # the filter hears the next step coming
        outside = np.flatnonzero(np.abs(levels_db - levels_db[-1]) > within_db)
        return 1000 * float(outside.max(initial=0)) / rate

    return settles(level_db[hold : 2 * hold], 3), settles(level_db[2 * hold :], 4)

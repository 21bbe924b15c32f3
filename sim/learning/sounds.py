"""Random sounds at 16 kHz, and random changes to recorded ones. Their scale is arbitrary."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from stapes.generator.arrays import Floats
from stapes.generator.design.network import SAMPLE_RATE_HZ
from stapes.generator.design.spectrum import amplitude

RATE = SAMPLE_RATE_HZ
FRAME = RATE // 50


def frame_powers(signal: Floats) -> Floats:
    return np.mean(signal[: len(signal) // FRAME * FRAME].reshape(-1, FRAME) ** 2, axis=1)


def unit(signal: Floats) -> Floats:
    return signal / np.sqrt(np.mean(signal**2) + 1e-30)


def unit_while_active(signal: Floats) -> Floats:
    """Frames within 30 dB of the loudest count."""
    powers = frame_powers(signal)
    return signal / np.sqrt(powers[powers >= powers.max() / 1000].mean() + 1e-30)


def excerpt(random: Generator, length: int, signal: Floats) -> Floats:
    return np.resize(np.roll(signal, -random.integers(len(signal))), length)


def between(random: Generator, low: float, high: float) -> float:
    """Uniform on a log scale."""
    return low * (high / low) ** random.random()


def wander(random: Generator, length: int, per_second: float) -> Floats:
    """Straight lines between standard normal values."""
    knots = np.arange(np.ceil(length / RATE * per_second) + 1)
    return np.interp(np.arange(length) / RATE * per_second, knots, random.normal(0, 1, len(knots)))


def coloured(random: Generator, length: int, corner_hz: float, slope: float, drift_db: float) -> Floats:
    """Flat up to a corner and falling above it, with broad resonances and a level that drifts."""
    hz = fft.rfftfreq(length, 1 / RATE)
    shape = (1 + (hz / corner_hz) ** 2) ** (-slope / 2) * _resonances(random, hz, 3, 10)
    drift = amplitude(drift_db * wander(random, length, 1))
    return np.fft.irfft(np.fft.rfft(random.standard_normal(length)) * shape) * drift


def _resonances(random: Generator, hz: Floats, spread_db: float, count: int) -> Floats:
    return amplitude(np.interp(np.log(hz + 50), np.linspace(4, 9, count), random.normal(0, spread_db, count)))


def resampled(random: Generator, length: int, signal: Floats, speed: float) -> Floats:
    """An excerpt, played at about this speed."""
    source = excerpt(random, fft.next_fast_len(round(length * speed), real=True), signal)
    return fft.irfft(fft.rfft(source.astype(np.float32)), length)


def in_a_room(random: Generator, signal: Floats, spread_db: float, echo_db: float | None) -> Floats:
    """Through a random response, and with reverberation at this level against the direct sound."""
    hz = fft.rfftfreq(len(signal), 1 / RATE)
    spectrum = fft.rfft(signal.astype(np.float32)) * _resonances(
        random, hz, spread_db, int(random.integers(4, 24))
    )
    spectrum *= (hz / 1000 + 0.1) ** random.normal(0, spread_db / 12)
    if random.random() < 0.25:
        spectrum /= 1 + (between(random, 50, 300) / (hz + 1)) ** 2
    if random.random() < 0.15:
        spectrum /= 1 + (hz / random.uniform(3500, 7500)) ** 16
    if echo_db is not None:
        time = np.arange(round(RATE * random.uniform(0.15, 0.9)))
        tail = random.standard_normal(len(time)) * 1000 ** (-time / len(time)) * (time > 40)
        spectrum *= 1 + fft.rfft(tail * amplitude(echo_db) / np.linalg.norm(tail), len(signal))
    return fft.irfft(spectrum.astype(np.complex64), len(signal))


def _partials(random: Generator, pitch_hz: Floats, ratios: Floats, amplitudes: Floats) -> Floats:
    turns, total = np.cumsum(pitch_hz) / RATE, np.zeros(len(pitch_hz))
    for ratio, size in zip(ratios, amplitudes, strict=True):
        if ratio * pitch_hz.max() < RATE / 2:
            phase = ratio * turns + random.random()
            total += size * np.sin((2 * np.pi * (phase - np.floor(phase))).astype(np.float32))
    return total


def wash(random: Generator, length: int) -> Floats:
    """From the rumble of a car to hiss."""
    slope = random.choice([random.uniform(-0.3, 0.5), random.uniform(0.4, 1.2), random.uniform(1, 2.2)])
    return coloured(random, length, between(random, 30, 2000), slope, between(random, 0.2, 3))


def traffic(random: Generator, length: int) -> Floats:
    """Sounds of different colours that swell and fade."""
    swells = (random.uniform(2, 7) * wander(random, length, between(random, 0.3, 4)) for _ in range(2))
    return np.sum([unit(wash(random, length)) * amplitude(swell) for swell in swells], axis=0)


def engine(random: Generator, length: int) -> Floats:
    """A hum, and noise that beats with a shaft."""
    speed = np.exp(between(random, 0.001, 0.15) * wander(random, length, 0.5))
    orders = np.unique(random.geometric(0.12, 12)).astype(float)
    hum = _partials(
        random, between(random, 20, 200) * speed, orders, random.random(len(orders)) / orders**0.7
    )
    beats = _partials(random, between(random, 1, 50) * speed, np.arange(1.0, 4), random.random(3))
    noise = wash(random, length) * amplitude(random.uniform(0, 5) * unit(beats))
    return unit(noise) + unit(hum) * amplitude(random.uniform(-15, 8))


def clatter(random: Generator, length: int) -> Floats:
    """Knocks, steps and dishes, at random or in time."""
    total, per_second, regular = np.zeros(length), between(random, 1, 15), random.random() < 0.3
    time = np.arange(RATE // 4) / RATE
    for _ in range(1 if regular else 3):
        ring = np.sin(2 * np.pi * np.outer(time, between(random, 200, 2500) * random.uniform(1, 3, 6))).sum(1)
        knock = unit(wash(random, len(time))) + random.choice([0, 1.5]) * unit(ring)
        knock *= np.exp(-time / between(random, 0.003, 0.06))
        gaps = random.gamma(400, 1 / 400, 200) if regular else random.exponential(3, 200)
        starts = (np.cumsum(gaps) / per_second * RATE).astype(int)
        for start in starts[starts < length]:
            total[start : start + len(knock)] += knock[: length - start] * amplitude(random.normal(0, 5))
    return unit(total) + unit(wash(random, length)) * amplitude(random.uniform(-12, 6))


def alarm(random: Generator, length: int) -> Floats:
    """A held tone, two in turn or a siren: alone or in a chord, unbroken or in beeps."""

    def cycle(most_per_second: float) -> Floats:
        return (np.arange(length) / RATE * between(random, 0.2, most_per_second) + random.random()) % 1

    turn, kind = cycle(20), random.integers(6)
    bend = [0 * turn, 0 * turn, 0 * turn, 0.4 * (turn < 0.5), turn, np.abs(2 * turn - 1)][kind]
    pitch_hz = random.choice([between(random, 350, 2000), between(random, 700, 4200)])
    pitch_hz = np.clip(pitch_hz * 2 ** (bend * random.uniform(-1.2, 1.2)), 300, 5000)
    orders = np.arange(1.0, 12, random.integers(1, 3))
    timbre = orders ** -random.choice([random.uniform(0.3, 1.2), between(random, 0.7, 8)])
    tone = _partials(random, pitch_hz, orders, timbre)
    if random.random() < 0.25:
        tone += _partials(random, pitch_hz * (1 + between(random, 0.02, 0.5)), orders, timbre)
    beeps = random.random() < (0.6 if kind < 3 else 0.2)
    return tone * (cycle(6) < random.uniform(0.3, 0.8)) if beeps else tone


def bell(random: Generator, length: int) -> Floats:
    """From a slow chime to a clapper's rattle."""
    since_s = np.arange(length) / RATE % between(random, 0.04, 2)
    orders = np.cumsum([1, *random.uniform(0.2, 1.8, 5)])
    ring = _partials(random, np.full(length, between(random, 400, 2500)), orders, random.random(6) / orders)
    return ring * np.exp(-since_s / between(random, 0.15, 1.5))


def chords(random: Generator, length: int) -> Floats:
    """Two bright ones in turn, as of an organ, a horn or strings. Like noise, they fill every band."""
    # Lower or brighter ones cannot be told from hiss, which the network would then learn to keep.
    root_hz, slope, scatter = between(random, 130, 500), random.uniform(0.6, 1.4), random.integers(2)

    def chord() -> Floats:
        spectrum = np.zeros(length // 2 + 1, complex)
        for semitones in random.choice(20, random.integers(2, 5), replace=False):
            first = round(root_hz * 2 ** (semitones / 12) * length / RATE)
            orders = np.arange(1, length // 2 // first)
            phases = orders * random.random() + scatter * random.random(len(orders))
            spectrum[first * orders] += orders**-slope * np.exp(2j * np.pi * phases)
        return unit(np.fft.irfft(spectrum, length))

    span_s = between(random, 0.3, 10)
    turn, since_s = np.divmod(np.arange(length) / RATE, span_s)
    decay_s = random.choice([np.inf, np.inf, span_s * between(random, 0.3, 2)])
    return np.where(turn % 2, chord(), chord()) * np.exp(-since_s / decay_s)


def music(random: Generator, length: int) -> Floats:
    """A few voices, struck or held, and at times a drum."""
    total, beat = np.zeros(length), round(RATE * random.uniform(0.12, 0.45))
    for _ in range(random.integers(1, 6)):
        base_hz, orders = between(random, 65, 900), np.arange(1.0, random.integers(3, 28))
        timbre = orders ** -random.uniform(0, 2) * amplitude(random.normal(0, 4, len(orders)))
        attack_s, decay_s = between(random, 0.002, 0.1), between(random, 0.15, 20)
        vibrato, pace, start = random.choice([0, 0.01]), random.choice([1, 1, 2, 4, 6]), 0
        while start < length:
            span = beat * pace * random.integers(1, 4)
            time = np.arange(min(span + RATE // 20, length - start)) / RATE
            pitch_hz = base_hz * 2 ** (random.integers(-6, 9) / 12) * (1 + vibrato * np.sin(35 * time))
            envelope = (
                np.minimum(time / attack_s, 1) * np.minimum(20 * time[::-1], 1) * np.exp(-time / decay_s)
            )
            note = _partials(random, pitch_hz, orders, timbre) * envelope
            total[start : start + len(note)] += note * amplitude(random.normal(0, 3))
            start += span
    drum = unit(wash(random, 4 * beat)) * np.exp(
        -(np.arange(4 * beat) % (2 * beat)) / between(random, 200, 1500)
    )
    return unit(total) + np.resize(drum, length) * random.choice([0, 0, 1])

"""Alarms and music at 16 kHz, none made by the trainer's code, and how much of them a system keeps."""

import numpy as np
from scipy import signal

from stapes.sim.learning.sounds import RATE, unit, unit_while_active

SECONDS = 16
TIME = np.arange(SECONDS * RATE) / RATE
LEAD = 2 * RATE  # of noise alone
FULL_SCALE_DB_SPL = 115


def _sine(hz):
    return np.sin(2 * np.pi * np.cumsum(hz * np.ones(len(TIME))) / RATE)


def _plucked(notes_hz, seconds):
    """Strings by Karplus and Strong's method."""
    strings = []
    for period in np.round(RATE / np.array(notes_hz)).astype(int):
        pluck = np.random.default_rng(0).standard_normal(period)
        pluck = np.pad(pluck - pluck.mean(), (0, int(seconds * RATE) - period))
        strings.append(signal.lfilter([1], [1, *np.zeros(period - 1), -0.498, -0.498], pluck))
    return np.resize(np.concatenate(strings), len(TIME))


def _chime(hz):
    """By frequency modulation."""
    since = TIME % 1
    bend = 3 * np.exp(-4 * since) * np.sin(8.8 * hz * since)
    return np.exp(-3 * since) * np.sin(2 * np.pi * hz * since + bend)


_THREE_PULSES = (TIME % 1 < 0.5) * (TIME % 4 < 3)
SOUNDS = {
    "smoke alarm, 3.1 kHz": _sine(3100) * _THREE_PULSES,
    "smoke alarm, 520 Hz square": signal.square(2 * np.pi * 520 * TIME) * _THREE_PULSES,
    "reversing beeper": _sine(1200) * (TIME % 0.8 < 0.4),
    "telephone, two tones": (_sine(440) + _sine(480)) * (TIME % 6 < 2),
    "telephone, warble": np.tanh(3 * _sine(np.where(TIME * 16 % 1 < 0.5, 1000, 1270))) * (TIME % 3 < 1),
    "siren, wail": _sine(1000 + 400 * np.sin(1.5 * TIME)),
    "siren, yelp": np.tanh(3 * _sine(1100 + 450 * signal.sawtooth(20 * TIME, 0.5))),
    "siren, two tones": np.tanh(3 * _sine(np.where(TIME % 1.4 < 0.7, 440, 587))),
    "held tone": _sine(1000),
    "chime": _chime(660),
    "guitar": _plucked([196, 247, 294, 392, 330, 262], 0.4) + _plucked([98, 131], 1.6),
    "organ": sum(signal.sawtooth(2 * np.pi * hz * 1.26 ** (TIME // 2 % 2) * TIME) for hz in (220, 277, 330)),
}


def gains_db(system, sound, noise, snr_db, level_db_spl):
    """The sound's gain over its whole length, and in its worst two seconds.

    The gain is the output's projection on the sound, so noise that passes does not count.
    """
    rms = 32768 / np.sqrt(2) * 10 ** ((level_db_spl - FULL_SCALE_DB_SPL) / 20)
    wanted = rms * unit_while_active(np.resize(sound, len(TIME)).astype(float))
    noise = rms * 10 ** (-snr_db / 20) * unit(np.resize(noise, LEAD + len(TIME)))
    out = system(np.pad(wanted, (LEAD, 0)) + noise)[LEAD:]
    found, power = ((x * wanted).reshape(-1, 2 * RATE).sum(1) for x in (out, wanted))
    sounding = power > power.max() / 10
    gains = found.sum() / power.sum(), (found[sounding] / power[sounding]).min()
    return 20 * np.log10(np.maximum(gains, 1e-3))

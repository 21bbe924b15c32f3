"""One ear's hearing thresholds, chosen from a file and checked."""

import math
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from .ears import Ear, Reading, read_ears, side_named
from .files import quoted, some
from .points import NO_RESPONSE, NO_VALUE
from .table import not_a_number, number

FREQUENCY_RANGE_HZ = (100, 20_000)
THRESHOLD_RANGE_DB_HL = (-20, 130)
SUSPECT_STEP_DB = 30  # between neighbours, or an octave where they are further apart
FITTED_HZ = (250, 500, 1000, 2000, 4000, 6000)
_CODES = {666.0: "no response (666)", 888.0: "could not obtain (888)"}


@dataclass(frozen=True)
class Audiogram:
    frequencies_hz: Floats  # ascending
    thresholds_db_hl: Floats
    listener: str | None
    ear: str | None  # "left" or "right"
    notes: tuple[str, ...]


def read_audiogram(path: Path, listener: str | None = None, ear: str | None = None) -> Audiogram:
    """Read one ear. `listener` and `ear` choose it where the file holds several."""
    ears = read_ears(path)
    notes = []
    names = list(dict.fromkeys(found.listener for found in ears))
    choices = some(name for name in names if name)
    if listener is None:
        if len({(name or "").casefold() for name in names}) > 1:
            raise InputError(
                f"{path}: holds {len(names)} listeners; "
                f"set fitting.listener (or fit's --listener) to one of {choices}"
            )
    elif names == [None]:
        notes.append(f"The file names no listener; it is taken to be of {quoted(listener)}.")
    else:
        wanted = listener.strip().casefold()
        # pandas writes a column of numbers as 51626.0
        ears = [found for found in ears if (found.listener or "").casefold() in (wanted, f"{wanted}.0")]
        if not ears:
            raise InputError(
                f"{path}: the chosen listener is {quoted(listener)}, but the file holds {choices}"
            )

    sides = [found.side for found in ears]
    side = None if ear is None else side_named(ear)
    if ear is not None and side is None:
        raise InputError(f"{path}: the chosen ear is {quoted(ear)}; it must be 'left' or 'right'")
    if len(set(sides)) < len(sides) or (None in sides and sides[1:]):
        fault = next((found.fault for found in ears if found.fault), None)
        raise InputError(fault or f"{path}: holds several audiograms that no listener or ear tells apart")
    if side is None and sides[1:]:
        raise InputError(f"{path}: holds both ears; set fitting.ear (or fit's --ear) to 'left' or 'right'")
    if side and sides == [None]:
        notes.append(f"The file names no ear; it is taken to be the {side}.")
    elif side and side not in sides:
        raise InputError(f"{path}: the chosen ear is '{side}', but the file holds only the {sides[0]} ear")
    chosen = ears[sides.index(side) if side in sides else 0]
    found = audiogram_of(chosen)
    return Audiogram(
        found.frequencies_hz,
        found.thresholds_db_hl,
        found.listener or listener,
        found.ear or side,
        (*notes, *found.notes),
    )


def audiogram_of(ear: Ear) -> Audiogram:
    """Check one of `read_ears`' ears. An InputError here concerns that ear alone."""
    if ear.fault:
        raise InputError(ear.fault)
    results: dict[float, float | str] = {}
    for reading in sorted(ear.readings, key=lambda reading: reading.frequency_hz):
        result = _threshold(reading)
        if results.setdefault(reading.frequency_hz, result) != result:
            raise InputError(
                f"{reading.where}: is a second, different threshold at {reading.frequency_hz:g} Hz; "
                "keep one test, or name each one's listener and ear"
            )
    levels = {f: result for f, result in results.items() if not isinstance(result, str)}
    if len(levels) < 2:
        whose = [quoted(ear.listener) if ear.listener else "", f"the {ear.side} ear" if ear.side else ""]
        raise InputError(
            f"{', '.join(filter(None, [str(ear.path), *whose]))}: a fitting needs thresholds at two "
            f"frequencies or more, and there are {len(levels)}"
        )
    notes = [f"{f:g} Hz is left out: {result}." for f, result in results.items() if f not in levels]
    for (low_hz, first), (high_hz, second) in pairwise(levels.items()):
        if abs(second - first) >= SUSPECT_STEP_DB * max(1, math.log2(high_hz / low_hz)):
            notes.append(
                f"The threshold steps from {first:g} dB HL at {low_hz:g} Hz to {second:g} dB HL at "
                f"{high_hz:g} Hz; check for a typing error."
            )
    for frequency_hz in FITTED_HZ:
        nearest_hz = min(max(frequency_hz, min(levels)), max(levels))
        if nearest_hz != frequency_hz:
            notes.append(
                f"{frequency_hz} Hz is outside the measured range; it takes {nearest_hz:g} Hz's threshold."
            )
    frequencies_hz, thresholds_db_hl = np.array(list(levels)), np.array(list(levels.values()))
    return Audiogram(frequencies_hz, thresholds_db_hl, ear.listener, ear.side, (*ear.notes, *notes))


def _threshold(reading: Reading) -> float | str:
    """The level in dB HL, or why there is none."""
    low, high = FREQUENCY_RANGE_HZ
    if not low <= reading.frequency_hz <= high:
        raise InputError(
            f"{reading.where}: its frequency, {reading.frequency_hz:g} Hz, is outside {low} to {high} Hz; "
            "write kilohertz as '1k' or '1 kHz'"
        )
    if (level := number(reading.text)) is None:
        if NO_RESPONSE.search(reading.text):
            return f"no response ({quoted(reading.text)})"
        if NO_VALUE.fullmatch(reading.text):
            return "not measured"
        raise not_a_number(reading.where, reading.text)
    low, high = THRESHOLD_RANGE_DB_HL
    if level not in _CODES and not low <= level <= high:
        raise InputError(f"{reading.where}: {level:g} is not a threshold: those lie in {low} to {high} dB HL")
    return _CODES.get(level, level)

"""Impulse responses: chosen from a file, checked, and brought to the device's rate."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from .columns import TIME_HEADER, Columns, read_columns
from .files import quoted, some

MAX_RESPONSES = 256
MAX_SECONDS = 1
MAX_TAP = 16
RATE_RANGE_HZ = (4000, 384_000)

_USUAL_RATES_HZ = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000, 192000)
_SPECTRUM_HEADER = re.compile(r"f|(?:\D*[\W_])?(?:freq|frequency|k?hz|db|phase)(?:[\W_]\D*)?", re.I)
_REACH = 32  # of the interpolator on each side, in samples of the lower rate
_KAISER_BETA = 9.0  # with that reach, flat to 0.9 of the lower Nyquist frequency


@dataclass(frozen=True)
class Recording:
    name: str
    taps: Floats
    sample_rate_hz: int


def read_impulse_responses(
    path: Path,
    sample_rate_hz: int,
    variable: str | None = None,
    columns: Sequence[int | str] | None = None,
) -> list[Recording]:
    """A response a column. `sample_rate_hz` serves files that carry none; `columns` count from 1."""
    return recordings(read_columns(path, variable), sample_rate_hz, columns)


def recordings(
    source: Columns, sample_rate_hz: int, columns: Sequence[int | str] | None = None
) -> list[Recording]:
    path = source.path
    for header in source.headers.values():
        if _SPECTRUM_HEADER.fullmatch(header):
            raise InputError(
                f"{path}: the column {quoted(header)} belongs to a spectrum, not an impulse response"
            )
    axes = [column for column in source.values if _is_axis(source, column)]
    responses = [column for column in source.values if column not in axes]
    if not responses:
        raise InputError(f"{path}: holds times or sample numbers, and no impulse response")
    if _runs_across([source.values[column] for column in responses], bool(source.headers)):
        raise InputError(
            f"{path}: its {len(responses)} columns look like the taps of responses that run along the rows; "
            "transpose it, so that each response is a column"
        )
    chosen = responses if columns is None else [_find(source, responses, wanted) for wanted in columns]
    if not 0 < len(chosen) <= MAX_RESPONSES:
        raise InputError(
            f"{path}: {len(chosen)} responses are chosen; choose 1 to {MAX_RESPONSES} with columns"
        )
    rate_hz = _rate_hz(source, axes, sample_rate_hz)
    found = []
    for column in chosen:
        taps = source.values[column]
        if len(taps) > MAX_SECONDS * rate_hz:
            raise InputError(f"{path}: has {len(taps)} taps at {rate_hz} Hz; the limit is {MAX_SECONDS} s")
        whole = np.array_equal(taps, np.round(taps))
        if (bad := np.flatnonzero(~(np.abs(taps) <= (1 if whole else MAX_TAP)))).size:
            value = taps[bad[0]]
            raise InputError(
                f"{path}, column {column}, tap {bad[0] + 1}: {value:g} is not "
                + (
                    "a plausible tap; taps are linear, with full scale at 1"
                    if np.isfinite(value)
                    else "finite"
                )
            )
        unnamed = f"{path.stem} {column}" if len(responses) > 1 else path.stem
        found.append(Recording(source.headers.get(column, unnamed), taps, rate_hz))
    return found


def _is_axis(source: Columns, column: int) -> bool:
    """A time or index column is headed as one, or rises in a line, as no impulse response does."""
    values = source.values[column]
    if TIME_HEADER.match(source.headers.get(column, "")) and len(source.values) > 1:
        return True
    if len(values) < (3 if len(source.values) > 1 else 8) or not np.abs(values).max() < 1e9:
        return False
    line = np.linspace(values[0], values[-1], len(values))
    return bool(np.abs(values - line).max() < 0.2 * (values[-1] - values[0]) and np.diff(values).min() >= 0)


def _runs_across(responses: list[Floats], headed: bool) -> bool:
    """Level varies more along an impulse response than from one response to the next."""
    if len({len(taps) for taps in responses}) > 1:
        return False
    size = np.minimum(np.abs(np.nan_to_num(responses)), MAX_TAP)
    count, length = size.shape
    across, down = size.mean(axis=1).std(), size.mean(axis=0).std()
    if count > length:
        return bool(across > down or (length < 8 and not headed))
    return bool(count >= 16 and across > 3 * down and across > 0.5 * size.mean())


def _find(source: Columns, responses: list[int], wanted: int | str) -> int:
    if isinstance(wanted, int):
        matches = [column for column in responses if column == wanted]
    else:
        matches = [c for c in responses if source.headers.get(c, "").casefold() == wanted.strip().casefold()]
    if len(matches) != 1:
        named = some(source.headers[column] for column in responses if column in source.headers)
        raise InputError(
            f"{source.path}: columns asks for {wanted!r}, which is not one response; those are in columns "
            f"{responses[0]} to {responses[-1]}" + (f" ({named})" if named else "")
        )
    return matches[0]


def _rate_hz(source: Columns, axes: list[int], default_hz: int) -> int:
    """The rate that the file states or its times imply, else the default."""
    expected_hz = default_hz if source.sample_rate_hz is None else source.sample_rate_hz
    if not RATE_RANGE_HZ[0] <= expected_hz <= RATE_RANGE_HZ[1]:
        raise InputError(
            f"{source.path}: its sample rate, {expected_hz:g} Hz, is outside "
            f"{RATE_RANGE_HZ[0]} to {RATE_RANGE_HZ[1]} Hz"
        )
    implied = {rate for column in axes if (rate := _implied_rate_hz(source, column, round(expected_hz)))}
    if source.sample_rate_hz is not None:
        implied.add(round(expected_hz))
    if len(implied) > 1:
        raise InputError(f"{source.path}: gives two sample rates, {min(implied)} and {max(implied)} Hz")
    return implied.pop() if implied else default_hz


def _implied_rate_hz(source: Columns, column: int, expected_hz: int) -> int | None:
    """None for sample numbers. Seconds and milliseconds cannot be confused within the range of rates."""
    times, where = source.values[column], f"{source.path}, column {column}"
    usable = len(times) > 1 and np.abs(times).max() < 1e9
    step = np.polyfit(np.arange(len(times)), times, 1)[0] if usable else 0.0
    if not (step > 0 and np.abs(np.diff(times) - step).max() < 0.3 * step):
        raise InputError(
            f"{where}: the times or sample numbers do not rise evenly; "
            "a row is missing or out of order, or they have too few digits"
        )
    if not -0.5 < times[0] / step < 1.5:
        raise InputError(f"{where}: starts at {times[0]:g}; start at 0, and put any delay in delay_samples")
    if np.all(np.diff(times) == 1):
        return None
    in_microseconds = re.search(r"(?<![a-z])[uµμ]s\b", source.headers.get(column, ""), re.I)
    for per_second in (1e6,) if in_microseconds else (1, 1e3):
        rate_hz = per_second / step
        for usual_hz in (expected_hz, *_USUAL_RATES_HZ):
            if math.isclose(rate_hz, usual_hz, rel_tol=0.002):
                return usual_hz
        if RATE_RANGE_HZ[0] <= rate_hz <= RATE_RANGE_HZ[1]:
            return round(rate_hz)
    raise InputError(f"{where}: steps of {step:g} are neither sample numbers nor times at an audio rate")


def at_device_rate(recording: Recording, sample_rate_hz: int, delay_samples: int) -> Floats:
    """The path as the device sees it, with the same gain and delay at each frequency.

    Interpolation rings for 32 samples of the lower rate before the first tap. The delay gives that room.
    """
    taps = recording.taps
    if recording.sample_rate_hz == sample_rate_hz:
        return np.concatenate([np.zeros(delay_samples), taps])
    band = min(1.0, recording.sample_rate_hz / sample_rate_hz)  # of the device's Nyquist frequency
    reach = math.ceil(_REACH / band)
    positions = np.arange(len(taps)) * (sample_rate_hz / recording.sample_rate_hz)
    nearest = np.round(positions).astype(int)
    result = np.zeros(nearest[-1] + 2 * reach + 1)  # starts `reach` samples before the first tap
    for offset in range(-reach, reach + 1):
        distance = band * (nearest + offset - positions)
        window = np.i0(_KAISER_BETA * np.sqrt(np.maximum(0, 1 - (distance / _REACH) ** 2))) / np.i0(
            _KAISER_BETA
        )
        result += np.bincount(nearest + offset + reach, taps * band * np.sinc(distance) * window, len(result))
    if delay_samples >= reach:
        return np.concatenate([np.zeros(delay_samples - reach), result])
    early, kept = np.split(result, [reach - delay_samples])
    kept[:reach] += _stand_in(early, reach, band)
    return kept


def _stand_in(early: Floats, count: int, band: float) -> Floats:
    """Taps from time 0 on whose response is nearest, within the band, to that of the taps before time 0."""
    omega = np.linspace(0, np.pi, 16 * count)[:, None]
    weight = np.where(omega <= 0.9 * band * np.pi, 1.0, 0.05)  # not zero, or the gain above would run away
    basis = weight * np.exp(-1j * omega * np.arange(-len(early), count))
    basis = np.concatenate([basis.real, basis.imag])
    return np.linalg.lstsq(basis[:, len(early) :], basis[:, : len(early)] @ early)[0]

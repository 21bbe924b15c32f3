"""Values against frequency: uncertainties, target gains and transducers' responses."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import InputError
from .columns import TIME_HEADER, is_table, table_columns
from .files import quoted, some
from .paths import Recording, read_impulse_responses, recordings
from .points import FREQUENCY_HEADER, Layout, Point, find_layout, read_layout
from .table import not_a_number, number, read_table

MAX_FREQUENCY_HZ = 200_000
UNCERTAINTY_RANGE = (0, 100)
GAIN_RANGE_DB = (-40, 90)
INPUT_RANGE_DB_SPL = (20, 120)
RESPONSE_RANGE_DB = (-200, 60)

_LEVEL_KEY = re.compile(r"(?:input|input level|level|spl)(?: db)?(?: ?spl)?", re.I)
_LEVEL = re.compile(  # a number among words that could not make it anything but an input level
    r"(?:g|l|ig|reig|gains?|insertion|targets?|input|level|in|at|for|db|spl|soft|medium|loud|speech"
    r"|nal|nl[12]|dsl|left|right|[\W_])*?(\d+(?:[.,]\d+)?)(?:db|spl|input|gain|target|in|[\W_])*",
    re.I,
)
_NOT_GAIN = re.compile(r"(?<![a-z])(?:mpo|[os]spl|rear|resr|reag|output|hl|threshold|linear)(?![a-z])", re.I)
_PHASE = re.compile(r"phase|angle|(?<![a-z])(?:deg|rad)|°", re.I)
_NOT_DECIBELS = re.compile(r"(?<![a-z])(?:lin|linear|real|imag|imaginary|pa|m?v)(?![a-z])", re.I)


@dataclass(frozen=True)
class Curve:
    frequencies_hz: Floats  # ascending
    values: Floats

    def at(self, frequencies_hz: ArrayLike) -> Floats:
        """Linear on log frequency, with the ends held. 0 Hz counts as 1 mHz."""
        wanted, known = (np.log(np.maximum(f, 1e-3)) for f in (frequencies_hz, self.frequencies_hz))
        return np.asarray(np.interp(wanted, known, self.values))


def read_curve(path: Path) -> Curve:
    """An uncertainty W: a plain ratio at each frequency."""
    heading, points = _only(path, _by_heading(read_layout(read_table(path)).points()))
    if re.search(r"(?<![a-z])db|%|percent", heading, re.I):
        raise InputError(f"{path}: {quoted(heading)} must be a plain ratio, such as 0.5, not dB or per cent")
    return _curve(points, UNCERTAINTY_RANGE, "an uncertainty")


def read_gains(path: Path) -> dict[float | None, Curve]:
    """Target insertion gains in dB, by input level in dB SPL; None is a lone curve that names no level."""
    layout = read_layout(read_table(path))
    series = defaultdict(list)
    for point in layout.points(_LEVEL_KEY):
        if _NOT_GAIN.search(point.heading):
            raise InputError(f"{point.where}: {quoted(point.heading)} is not an insertion gain in dB")
        series[point.label(_LEVEL_KEY) or point.heading].append(point)
    gains: dict[float | None, Curve] = {}
    for name, points in series.items():
        level = number(match[1]) if (match := _LEVEL.fullmatch(name)) else number(name)
        if level is not None and not INPUT_RANGE_DB_SPL[0] <= level <= INPUT_RANGE_DB_SPL[1]:
            level = None
        if level in gains or (level is None and len(series) > 1):
            raise InputError(
                f"{path}: holds several curves ({some(series)}), so each must name an input level "
                "of its own, from 20 to 120 dB SPL, such as '65' or 'G65'"
            )
        if slip := next((point for point in points if 0 < point.frequency_hz < 20), None):
            raise InputError(
                f"{slip.where}: its frequency is {slip.frequency_hz:g} Hz; write kilohertz as '1k'"
            )
        gains[level] = _curve(points, GAIN_RANGE_DB, "a gain in dB")
    if not gains:
        raise InputError(f"{path}: holds no gains")
    return dict(sorted(gains.items(), key=lambda item: item[0] or 0))


def read_response(path: Path, sample_rate_hz: int) -> Curve:
    """A magnitude in dB, from a table against frequency or from an impulse response."""
    if not is_table(path):
        return _magnitude(path, read_impulse_responses(path, sample_rate_hz))
    table = read_table(path)
    layout = find_layout(table)
    if layout is None or _runs_in_time(layout):
        return _magnitude(path, recordings(table_columns(table), sample_rate_hz))
    series = {
        name: points for name, points in _by_heading(layout.points()).items() if not _PHASE.search(name)
    }
    if list(series) == ["column 2", "column 3"] and all(point.text for point in series["column 3"]):
        del series["column 3"]  # frequency, magnitude and phase with no header, as in an FRD file
    heading, points = _only(path, series)
    if _NOT_DECIBELS.search(heading) and "db" not in heading.lower():
        raise InputError(f"{path}: {quoted(heading)} must be a magnitude in dB")
    return _curve(points, RESPONSE_RANGE_DB, "a response in dB, relative to the calibration")


def _runs_in_time(layout: Layout) -> bool:
    """Whether what could be frequencies are sample numbers, times or taps."""
    rows = layout.table.rows
    if layout.column is None:
        texts, header = layout.header.cells, layout.header[0]
    else:
        texts, header = [row[layout.column] for row in rows[layout.start :]], layout.header[layout.column]
    if FREQUENCY_HEADER.search(header) or any(re.search(r"\d ?(k|hz)", text, re.I) for text in texts[:50]):
        return False
    values = [value for value in map(number, texts) if value is not None]
    return (
        bool(TIME_HEADER.match(header))
        or max(values, default=0) < 200
        or all(b == a + 1 for a, b in pairwise(values))
    )


def _magnitude(path: Path, found: list[Recording]) -> Curve:
    if len(found) > 1:
        raise InputError(
            f"{path}: holds {len(found)} impulse responses ({some(r.name for r in found)}); keep one, "
            "or head a table against frequency 'frequency_hz,db'"
        )
    (recording,) = found
    if not recording.taps.any():
        raise InputError(f"{path}: the impulse response is all zeros")
    size = max(8192, 2 * len(recording.taps))
    magnitude = np.maximum(np.abs(np.fft.rfft(recording.taps, size)), 10 ** (RESPONSE_RANGE_DB[0] / 20))
    return Curve(np.arange(len(magnitude)) * recording.sample_rate_hz / size, 20 * np.log10(magnitude))


def _by_heading(points: list[Point]) -> dict[str, list[Point]]:
    series = defaultdict(list)
    for point in points:
        series[point.heading].append(point)
    return series


def _only(path: Path, series: dict[str, list[Point]]) -> tuple[str, list[Point]]:
    if len(series) != 1:
        raise InputError(f"{path}: must hold one curve, and holds {some(series) or 'none'}")
    return next(iter(series.items()))


def _curve(points: list[Point], limits: tuple[int, int], what: str) -> Curve:
    values: dict[float, float] = {}
    for point in sorted(points, key=lambda point: point.frequency_hz):
        if (value := number(point.text)) is None:
            raise not_a_number(point.where, point.text)
        if not limits[0] <= value <= limits[1]:
            raise InputError(
                f"{point.where}: {value:g} is outside {limits[0]} to {limits[1]}, the range of {what}"
            )
        if point.frequency_hz > MAX_FREQUENCY_HZ:
            raise InputError(f"{point.where}: its frequency is above the limit of {MAX_FREQUENCY_HZ} Hz")
        if values.setdefault(point.frequency_hz, value) != value:
            raise InputError(f"{point.where}: is a second, different value at {point.frequency_hz:g} Hz")
    return Curve(np.array(list(values)), np.array(list(values.values())))

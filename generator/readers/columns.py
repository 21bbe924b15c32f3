"""The forms that impulse responses come in, each read into columns of numbers."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from .files import quoted, reading, some
from .points import NO_VALUE
from .table import Row, Table, not_a_number, number, read_table

MAX_BINARY_BYTES = 256_000_000
MAX_VALUES = 16_000_000
TIME_HEADER = re.compile(
    r"(?:time|zeit|t|n|k|i|index|idx|lag|seconds?|s|ms|(?:sample|tap)[ _](?:no|number|index)|unnamed: 0)"
    r"(?:[ _/]*[(\[]?(?:[muµμ]?s|sec|seconds|samples)[)\]]?)?$",
    re.I,
)

_RATE_NAME = r"fs|sr|srate|sampl(?:e|ing)[ _]?(?:rate|freq[a-z]*)(?:_hz)?"
_STATED_RATE = re.compile(rf"\b(?:{_RATE_NAME})\b[^\d\n]{{0,12}}(\d+(?:[.,]\d+)?) ?(k?)", re.I)
_LIKE_A_TAP = re.compile(
    r"[-+]?(?:\d*[.,]\d\S*|nan|inf|infinity)|#[A-Z/0]+[!?]|=.*"
    r"|(?:[a-z]+ )?[-+~(]?[0o]?[.,]\d{3}\S*(?: [a-z]+)?",
    re.I,
)
_MATLAB_NUMBERS = re.compile(r"double|single|u?int\d+")
_SOUNDS = (
    ".wav .wave .w64 .rf64 .bwf .flac .aif .aiff .aifc .au .snd .caf .ogg .oga .opus .mp3 .sph .nist .voc"
)


@dataclass(frozen=True)
class Columns:
    path: Path
    values: dict[int, Floats]  # by the column's number in the file, from 1
    headers: dict[int, str]
    sample_rate_hz: float | None = None  # where the file states one


@dataclass(frozen=True)
class _Variable:
    shape: tuple[int, ...]
    load: Callable[[], Any]


def is_table(path: Path) -> bool:
    return path.suffix.lower() not in (".mat", ".npy", *_SOUNDS.split())


def read_columns(path: Path, variable: str | None) -> Columns:
    suffix = path.suffix.lower()
    if suffix == ".mat":
        return _matlab(path, variable)
    if variable is not None:
        raise InputError(f"{path}: variable is {quoted(variable)}, but only a .mat file has variables")
    if is_table(path):
        return table_columns(read_table(path))
    if suffix == ".npy":
        with reading(path, "a NumPy array", MAX_BINARY_BYTES):
            array = np.lib.format.open_memmap(path, mode="r")  # never unpickles
            return _from_array(path, _Variable(array.shape, lambda: array))
    import soundfile

    with (
        reading(path, "audio", MAX_BINARY_BYTES),
        path.open("rb") as file,
        soundfile.SoundFile(file) as sound,
    ):
        return _from_array(path, _Variable((sound.frames, sound.channels), sound.read), sound.samplerate)


def table_columns(table: Table) -> Columns:
    rows = table.rows
    data = [index for index, row in enumerate(rows) if _holds_taps(row)]
    if not data:
        raise InputError(f"{table.path}: holds no column of numbers")
    start = data[0] + _is_numbered_header(table, rows[: data[0]], rows[data[0] : data[-1] + 1])
    body = rows[start : data[-1] + 1]
    table.check_aligned(body)
    filled = sorted({column for row in body for column in row.filled})
    used = [
        c for c in filled if any(re.search(r"\d", row[c]) or _LIKE_A_TAP.fullmatch(row[c]) for row in body)
    ]
    if not used:  # the others hold remarks
        raise InputError(f"{table.path}: holds no column of numbers")
    title = "\n".join(" ".join(row.cells) for row in rows[:start])
    stated = _STATED_RATE.search(title)
    rate_hz = (number(stated[1]) or 0) * (1000 if stated[2] else 1) if stated else None
    if len(body) == 1:
        numbers = rows[data[0]] if start > data[0] else None
        return Columns(table.path, {1: _row_taps(table, body[0], used, numbers)}, {}, rate_hz)

    header = _header(table, rows[:start], filled)
    values = {}
    for column in used:
        length = max(index for index, row in enumerate(body, 1) if row[column])
        values[column + 1] = _numbers(table, [(row, column) for row in body[:length]])
    return Columns(table.path, values, {c + 1: header[c] for c in used if header[c]}, rate_hz)


def _row_taps(table: Table, row: Row, used: list[int], numbers: Row | None) -> Floats:
    """A response in one row, past any number of the row itself. `numbers` is a header of 0, 1, 2."""
    first, rest = (numbers.filled if numbers else used)[0], [row[column] for column in used[1:]]
    if not numbers and row[row.filled[0]].isdecimal() and not all(map(_whole, rest)):
        first += _is_label(table, row, [rest])
    return _numbers(table, [(row, column) for column in range(first, used[-1] + 1)])


def _header(table: Table, above: list[Row], filled: list[int]) -> Row:
    """The row above the numbers, joined to any row of units. A title is no header."""
    units = Row(0, [])
    if above[1:] and all(re.fullmatch(r"[(\[].*[)\]]|[muµμ]?s|-|", text) for text in above[-1].cells):
        *above, units = above
    if not above or _STATED_RATE.search(" ".join(above[-1].cells)):
        return Row(0, [])
    row = above[-1]
    if set(filled[1:] or filled) <= set(row.filled) <= set(filled):
        return Row(row.line, [f"{text} {units[column]}".strip() for column, text in enumerate(row.cells)])
    if row.filled[1:] and filled[1:] and table.separator != " ":
        raise InputError(
            f"{table.path}, line {row.line}: has {len(row.filled)} headers above {len(filled)} columns"
        )
    return Row(0, [])


def _holds_taps(row: Row) -> bool:
    """A mistyped tap counts, so that it is reported and not skipped as a title."""
    first = row[row.filled[0]]
    if number(first) is not None or _LIKE_A_TAP.fullmatch(first):
        return True
    rest = [row[column] for column in row.filled[1:]]
    if TIME_HEADER.match(first) and all(map(str.isdecimal, rest)):
        return False  # index,0
    if first.lower() != "x" and NO_VALUE.fullmatch(first) and all(map(NO_VALUE.fullmatch, rest)):
        return True
    return any(number(t) is not None and abs(number(t) or 0) < 1 for t in rest)


def _is_numbered_header(table: Table, above: list[Row], rows: list[Row]) -> bool:
    """Whether the first row numbers the columns, as pandas does. Read as taps, it would delay every path."""
    columns, body = rows[0].filled, rows[1:]
    if not body or not all(rows[0][column].isdecimal() for column in columns):
        return False
    if not rows[0][0] and body[0][0]:
        return True
    top = [int(rows[0][column]) for column in columns]
    below = [[row[column] for row in body if row[column]] for column in columns]
    if all(map(_whole, chain(*below))):
        return False
    if top[1:]:
        second, third = (number(row[0]) or 0 for row in (body[0], body[:2][-1]))
        counts_down_the_page = second > top[0] and math.isclose(third - second, second - top[0], rel_tol=0.1)
        if (ascending := all(np.diff(top) > 0)) != counts_down_the_page:
            return ascending
    named = not _spells_zeros_with_a_point(below) and _header(table, above, columns).cells
    return not named and _is_label(table, rows[0], below)


def _is_label(table: Table, row: Row, after: list[list[str]]) -> bool:
    """Whether the whole number that starts each series is no tap, by how the series spell their zeros."""
    if _spells_zeros_with_a_point(after):
        return True
    firsts = [row[column] for column in row.filled[: len(after)]]
    spelt = table.separator or after[1:]  # a workbook keeps no spelling, but few have the header 0, 0
    if spelt and all(first == "0" and "0" in series for first, series in zip(firsts, after, strict=True)):
        return False
    raise InputError(
        f"{table.where(row, row.filled[0])}: {firsts[0]} could be the first tap, or a label from pandas, "
        "and one sample of delay matters; put a name in its place if it is a label, or before it if a tap"
    )


def _spells_zeros_with_a_point(series: list[list[str]]) -> bool:
    return not any(map(_whole, chain(*series))) and all(0 in map(number, texts) for texts in series)


def _whole(text: str) -> bool:
    return text.lstrip("-").isdecimal()


def _numbers(table: Table, cells: list[tuple[Row, int]]) -> Floats:
    values = [number(row[column]) for row, column in cells]
    if None in values:
        row, column = cells[values.index(None)]
        raise not_a_number(table.where(row, column), row[column])
    return np.array(values, dtype=np.float64)


def _from_array(path: Path, source: _Variable, rate_hz: float | None = None) -> Columns:
    size = math.prod(source.shape)
    if not 0 < size <= MAX_VALUES:
        raise InputError(f"{path}: holds {size:,} values; it must hold 1 to {MAX_VALUES:,}")
    array = np.atleast_1d(np.squeeze(source.load()))
    if array.dtype.kind not in "fiu":
        raise InputError(f"{path}: holds complex numbers or other data; an impulse response is real numbers")
    if array.ndim > 2:
        raise InputError(f"{path}: the array has the shape {array.shape}; it must be taps by responses")
    matrix = np.array(array.reshape(len(array), -1).T, dtype=np.float64, order="C")
    return Columns(path, dict(enumerate(matrix, 1)), {}, rate_hz)


def _matlab(path: Path, variable: str | None) -> Columns:
    import h5py

    with reading(path, "a MATLAB file", MAX_BINARY_BYTES):
        if not h5py.is_hdf5(path):
            return _choose(path, _classic_variables(path), variable)
        with h5py.File(path, "r") as file:
            found = {}

            def visit(name: str, item: Any) -> None:
                numeric = _MATLAB_NUMBERS.fullmatch(np.bytes_(item.attrs.get("MATLAB_class", "")).decode())
                stored = isinstance(item, h5py.Dataset) and "MATLAB_empty" not in item.attrs
                if numeric and stored and not name.startswith("#"):
                    found[name.replace("/", ".")] = _Variable(item.shape[::-1], lambda: item[()].T)

            file.visititems(visit)
            return _choose(path, found, variable)


def _classic_variables(path: Path) -> dict[str, _Variable]:
    import scipy.io

    def load(name: str) -> Any:
        return scipy.io.loadmat(path, variable_names=[name], simplify_cells=True)[name]

    def add_fields(name: str, value: Any) -> None:
        if isinstance(value, dict):
            for key, member in value.items():
                add_fields(f"{name}.{key}", member)
        elif isinstance(value, np.ndarray | int | float) and np.asarray(value).dtype.kind in "fiuc":
            found[name] = _Variable(np.shape(value), lambda: value)

    found: dict[str, _Variable] = {}
    for name, shape, kind in scipy.io.whosmat(path):
        if kind == "struct":
            add_fields(name, load(name))
        elif _MATLAB_NUMBERS.fullmatch(kind):
            found[name] = _Variable(shape, partial(load, name))
    return found


def _choose(path: Path, found: dict[str, _Variable], variable: str | None) -> Columns:
    arrays = [name for name, item in found.items() if math.prod(item.shape) > 1]
    if not arrays:
        raise InputError(f"{path}: holds no array of numbers")
    if variable is None and len(arrays) > 1:
        choices = some(f"{name}: {' x '.join(map(str, found[name].shape))}" for name in arrays)
        raise InputError(
            f"{path}: holds several arrays ({choices}); name one, as in "
            f'paths = [{{file = "{path.name}", variable = "...", columns = [1, 3]}}]'
        )
    if (name := variable or arrays[0]) not in arrays:
        raise InputError(f"{path}: has no array {quoted(name)}; it holds {some(arrays)}")
    beside = re.compile(re.escape(name[: name.rfind(".") + 1]) + f"(?:{_RATE_NAME})", re.I)
    rates = [item for key, item in found.items() if beside.fullmatch(key) and math.prod(item.shape) == 1]
    return _from_array(path, found[name], float(np.squeeze(rates[0].load())) if rates else None)

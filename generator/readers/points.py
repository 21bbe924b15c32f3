"""A table of values against frequency, running down or across, as a flat list of labelled points."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from ..errors import InputError
from .files import quoted
from .table import Row, Table, number

MAX_TITLE_ROWS = 100
FREQUENCY_HEADER = re.compile(r"(?<![a-z])(?:fr[eé]q|frecu|k?hz(?![a-z]))|^f$", re.I)
NO_VALUE = re.compile(r"|-+|\u2014|\?|x|n\.?/?a\.?|#n/a|null|none|missing|nt|dnt|cn[teo]|not tested", re.I)
NO_RESPONSE = re.compile(r"(?<![a-z])(?:n[./]?r|no.?resp[a-z]*)(?![a-z])|^[>≥]|\d ?\+$|[↓↘↙]", re.I)

_FREQUENCY = re.compile(r"(\d(?:[\d.,']| (?=\d{3}))*(?:e[-+]?\d+)?|[.,]\d+)[ _]?(khz|k|hz)?", re.I)
_SUMMARY = re.compile(r"(?:pta\d?|average|avg|mean|total|sum)\b", re.I)
_DECIBELS = re.compile(r"(?<=\d)\s*dB\s*(?:HL)?$", re.I)


@dataclass(frozen=True)
class Point:
    frequency_hz: float
    text: str  # the value as written, less its unit
    where: str
    heading: str  # what the value's column, or row, is called
    labels: dict[str, str]  # the row's other cells, by header

    def label(self, pattern: re.Pattern[str]) -> str:
        return next((text for header, text in self.labels.items() if is_named(header, pattern)), "")


@dataclass(frozen=True)
class Layout:
    table: Table
    start: int  # the first row below the header
    column: int | None  # of the frequencies; None where they run across

    @property
    def header(self) -> Row:
        above = self.table.rows[self.start - 1] if self.start else Row(0, [])
        return above if above.filled != [self.column] else Row(0, [])

    @property
    def title(self) -> str:
        """All the text above the values."""
        return " ".join(text for row in self.table.rows[: self.start] for text in row.cells)

    def points(self, keys: re.Pattern[str] | None = None) -> list[Point]:
        """Columns whose header matches `keys` say whose values a row holds, and carry down over blanks."""
        body = [row for row in self.table.rows[self.start :] if not _SUMMARY.match(row[row.filled[0]])]
        if self.column is None:
            return _across(self.table, self.header, body, keys)
        return _down(self.table, self.header, body, self.column, keys)


def find_layout(table: Table) -> Layout | None:
    rows = table.rows
    numeric = [index for index, row in enumerate(rows[:MAX_TITLE_ROWS]) if _is_value(row[row.filled[0]])]
    for index, row in enumerate(rows[: numeric[3] if numeric[3:] else MAX_TITLE_ROWS]):
        below = rows[index + 1 :]
        for column in row.filled if len(row.filled) > 1 else ():
            if (
                FREQUENCY_HEADER.search(row[column])
                and not re.search(r"\d", row[column])
                and any(_bare(r[column]) is not None for r in below[:3])
                and _span([r[column] for r in below], row[column])
            ):
                return Layout(table, index + 1, column)
        first = row.filled[0]
        across = _span([text for text, _ in _frequency_headers(row).values()], row[0]) if below else 0
        down = _span([r[first] for r in rows[index:]], "") if _bare(row[first]) is not None else 0
        if across > down:
            return Layout(table, index + 1, None)
        if down > across and len(row.filled + below[0].filled) > 2:
            return Layout(table, index, first)
    return None


def read_layout(table: Table) -> Layout:
    if layout := find_layout(table):
        return layout
    raise InputError(
        f"{table.path}: no row or column holds two or more frequencies with values; "
        "expected a header such as 'frequency_hz,value' or '250,500,1000'"
    )


@lru_cache(maxsize=4096)
def words(text: str) -> tuple[str, ...]:
    """The words of a header, split at punctuation and at capitals: leftEar_dB gives left, Ear, dB."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)))


def is_named(header: str, pattern: re.Pattern[str] | None) -> bool:
    return bool(pattern and pattern.fullmatch(" ".join(words(header))))


def _bare(text: str) -> float | None:
    """A frequency's number before any unit applies."""
    if not (match := _FREQUENCY.fullmatch(text)):
        return None
    digits = re.sub(r"[ ']", "", match[1])
    return number(re.sub(r"^(\d+)(?:,(\d{3}\.)|\.(\d{3},))", r"\1\2\3", digits))


def _in_hz(texts: list[str], header: str) -> list[float]:
    """The unit of one frequency depends on the rest: 1.000 is a thousand after 500, and 1 is after 0.5."""
    values = [_bare(text) or 0.0 for text in texts]
    digits = [re.sub(r"[ _]?hz$", "", text, flags=re.I) for text in texts]
    grouped = [bool(re.fullmatch(r"[1-9]\d?[.,]\d{3}", text)) for text in digits]
    rest = [text for text, thousands in zip(digits, grouped, strict=True) if not thousands]
    if rest and all(re.fullmatch(r"\d{2,3}", text) for text in rest):
        return [round(v * 1000, 6) if thousands else v for v, thousands in zip(values, grouped, strict=True)]
    in_khz = "khz" in header.lower() or (
        "hz" not in header.lower() and 4 <= max(values, default=0) <= 48 and any(0 < v < 1 for v in values)
    )
    return [
        round(value * 1000, 6) if "k" in text.lower() or (in_khz and "hz" not in text.lower()) else value
        for text, value in zip(texts, values, strict=True)
    ]


def _span(texts: list[str], header: str) -> int:
    """How many of the texts are frequencies: none, unless they are too high to be levels."""
    frequencies_hz = _in_hz([text for text in texts if _bare(text) is not None], header)
    if len({f for f in frequencies_hz if f >= 200}) >= 2:
        return len(frequencies_hz)
    # A line from 0 Hz to 8000 Hz counts, but yields to any better reading of the table.
    return int(len(frequencies_hz) > 1 and frequencies_hz[-2] < 200 and frequencies_hz[-1] >= 1000)


def _frequency_headers(row: Row) -> dict[int, tuple[str, str]]:
    """By column, a header's frequency and the rest of it: 'L 1 kHz' gives '1 kHz' and 'L'."""
    found = {}
    for column in row.filled:
        match = _FREQUENCY.search(row[column])
        if match and _bare(match[0].strip(" _")) is not None and not re.match(r"-[\d.]", row[column]):
            rest = words(f"{row[column][: match.start()]} {row[column][match.end() :]}")
            found[column] = match[0].strip(" _"), " ".join(w for w in rest if w.lower() != "hz")
    counts = Counter(rest.lower() for _, rest in found.values())
    return {column: parts for column, parts in found.items() if counts[parts[1].lower()] > 1}


def _value(text: str) -> str:
    return _DECIBELS.sub("", text)


def _is_value(text: str) -> bool:
    return number(_value(text)) is not None


def _holds_values(header: str, texts: list[str]) -> bool:
    """As against remarks, flags or row numbers."""
    if NO_RESPONSE.search(header) or re.fullmatch(r"#|no\.?|row|index", header, re.I):
        return False
    if any(word.lower() in ("left", "right", "l", "r", "db") for word in words(header)):
        return any(re.search(r"\d", text) or NO_RESPONSE.search(text) for text in texts)
    return any(map(_is_value, texts))


def _labels(
    header: Row, body: list[Row], columns: list[int], keys: re.Pattern[str] | None
) -> list[dict[str, str]]:
    carried = [column for column in columns if is_named(header[column], keys)]
    last: dict[int, str] = {}
    labels = []
    for row in body:
        last |= {column: row[column] for column in carried if row[column]}
        labels.append({header[c] or f"column {c + 1}": last.get(c, row[c]) for c in columns})
    return labels


def _unheaded(table: Table, row: Row, column: int) -> InputError:
    return InputError(
        f"{table.where(row, column)}: {quoted(row[column])} has no header above it"
        + ("; is a decimal comma splitting a number?" if table.separator == "," else "")
    )


def _across(table: Table, header: Row, body: list[Row], keys: re.Pattern[str] | None) -> list[Point]:
    found = _frequency_headers(header)
    frequencies_hz = dict(zip(found, _in_hz([text for text, _ in found.values()], header[0]), strict=True))
    others = [column for column in range(len(header.cells)) if column not in found]
    for column in others:
        before, after = found.get(column - 1), found.get(column + 1)
        amid = before and after and before[1] == after[1] and any(_is_value(row[column]) for row in body)
        if (amid or re.search(r"^[-+]?\d|\d{3}|\d ?k", header[column], re.I)) and not _SUMMARY.match(
            header[column]
        ):
            raise InputError(f"{table.where(header, column)}: {quoted(header[column])} is not a frequency")

    def is_entry(row: Row) -> bool:
        """A footer is not. Someone with a number and no values is."""
        named = row.filled[0] in others and (row.filled[1:] or re.fullmatch(r"\w*\d", row[row.filled[0]]))
        return row.cells != header.cells and (bool(named) or any(_is_value(row[c]) for c in found))

    body = list(filter(is_entry, body))
    table.check_aligned([header, *body])
    others = [column for column in others if header[column] or any(row[column] for row in body)]
    # The first column names the rows, unless its header says that it holds something else.
    corner = header[others[0]] if others and others[0] < min(found) else None
    names_rows = corner is not None and not is_named(corner, keys)
    points = []
    for row, labels in zip(body, _labels(header, body, others, keys), strict=True):
        for column in row.filled:
            if column > min(found) and not header[column] and _is_value(row[column]):
                raise _unheaded(table, row, column)
        name = row[others[0]] if names_rows else ""
        for column, (_, rest) in found.items():
            where, heading = table.where(row, column), f"{name} {rest}".strip()
            points.append(Point(frequencies_hz[column], _value(row[column]), where, heading, labels))
    return points


def _down(table: Table, header: Row, rows: list[Row], axis: int, keys: re.Pattern[str] | None) -> list[Point]:
    mistyped = re.search(r"\d|^nan$|^#", header[axis], re.I) and not FREQUENCY_HEADER.search(header[axis])
    if mistyped and any(map(_is_value, header.cells)):  # a first row of values, not a header
        raise InputError(f"{table.where(header, axis)}: {quoted(header[axis])} is not a frequency")
    body: list[Row] = []
    for row in rows:
        if _bare(row[axis]) is not None:
            body.append(row)
        elif row.cells == header.cells:
            continue
        elif any(_is_value(row[column]) for column in row.filled):
            raise InputError(f"{table.where(row, axis)}: {quoted(row[axis])} is not a frequency")
        elif not body:  # a second header row, of units or ears
            width = max(len(header.cells), len(row.cells))
            header = Row(header.line, [f"{header[c]} {row[c]}".strip() for c in range(width)])
    table.check_aligned(body)
    if table.separator == " " and body and len(header.cells) != len(body[0].cells):
        table.check_aligned([*body, header] if len(body[0].cells) > 2 and header.cells else [])
        header = Row(header.line, [header[0], " ".join(header.cells[1:])])
    values: list[int] = []
    others = []
    for column in sorted({column for row in body for column in row.filled} - {axis}):
        texts = [row[column] for row in body]
        is_index = column < axis and not header[column]
        if is_index or is_named(header[column], keys) or not _holds_values(header[column], texts):
            others.append(column)
        elif not header[column] and any(header[c] for c in values):
            raise _unheaded(table, next(row for row in body if row[column]), column)
        else:
            values.append(column)
    if not values:
        raise InputError(f"{table.path}: has frequencies, and no column of numbers beside them")
    names = {c: header[c] or (f"column {c + 1}" if values[1:] else "") for c in values}
    frequencies_hz = _in_hz([row[axis] for row in body], header[axis])
    return [
        Point(frequency_hz, _value(row[column]), table.where(row, column), names[column], labels)
        for row, frequency_hz, labels in zip(
            body, frequencies_hz, _labels(header, body, others, keys), strict=True
        )
        for column in values
    ]

"""Text and xlsx files as rows of text cells that know where they came from."""

import csv
import math
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .files import MAX_TEXT_BYTES, quoted, read_text, reading, some

MAX_ROWS = 200_000
MAX_CELLS = 4_000_000
WORKBOOKS = (".xlsx", ".xlsm")

# A comma is a decimal mark too: no level or tap reaches a thousand, so it cannot be grouping digits.
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?", re.I)
_UNIT = r"k?Hz|dB(?: ?HL| ?SPL)?"
_QUANTITY = re.compile(rf"{_NUMBER.pattern}k?(?:\s*(?:{_UNIT}))*", re.I)
_WORD = re.compile(rf'"[^"]*"|\S+(?:\s+(?:(?:{_UNIT})\b|\([^)]*\)|\[[^]]*\]))*', re.I)
_COMMENT = re.compile(r"\s*(?!#N/A|#[A-Z/0]+[!?]|#+$)(?:[#%*]+|//)\s*")  # but not a spreadsheet's #REF!
_ONLY_A_FRACTION = re.compile(r"-0,\d.*|\+?0,0\d.*|-?\d,\d+e-\d+", re.I)
_PLAIN = str.maketrans("\u2212\u2013\uff0d\uff0e\xa0\u202f\u2009", "---.   ", "\u200b\ufeff")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> list[int]:
        return [column for column, text in enumerate(self.cells) if text]


@dataclass(frozen=True)
class Table:
    path: Path
    rows: list[Row]  # none is empty
    separator: str | None  # None in a workbook

    def where(self, row: Row, column: int) -> str:
        if self.separator is not None:
            return f"{self.path}, line {row.line}, column {column + 1}"
        from openpyxl.utils import get_column_letter

        return f"{self.path}, cell {get_column_letter(column + 1)}{row.line}"

    def check_aligned(self, rows: list[Row]) -> None:
        """Spaces cannot show which cell of a short row is the empty one."""
        if self.separator == " ":
            for row in rows:
                if len(row.cells) != len(rows[0].cells):
                    raise InputError(
                        f"{self.path}, line {row.line}: has {len(row.cells)} cells where line {rows[0].line} "
                        f"has {len(rows[0].cells)}; separate the columns with commas or tabs"
                    )


def number(text: str) -> float | None:
    """The finite number that the text spells, if it does."""
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text.replace(",", "."))
    return value if math.isfinite(value) else None


def not_a_number(where: str, text: str) -> InputError:
    return InputError(f"{where}: {quoted(text)} is not a finite number" if text else f"{where}: is empty")


def read_table(path: Path) -> Table:
    table = _read_workbook(path) if path.suffix.lower() in WORKBOOKS else _read_delimited(path)
    if not table.rows:
        raise InputError(f"{path}: the file is empty")
    return table


def collect_rows(path: Path, lines: Iterable[tuple[int, list[str]]]) -> list[Row]:
    rows, count = [], 0
    for line, cells in lines:
        count += len(cells)
        if count > MAX_CELLS or (cells and line > MAX_ROWS):
            raise InputError(f"{path}: is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
        cells = [text.strip() for text in cells]
        if any(cells):
            rows.append(Row(line, cells))
    return rows


def _read_delimited(path: Path) -> Table:
    text = read_text(path).translate(_PLAIN).rstrip()
    if text.count("\n") >= MAX_ROWS:
        raise InputError(f"{path}: is past the limit of {MAX_ROWS:,} rows")
    lines = text.split("\n")
    with reading(path, "a table"):
        separator = _separator([line for line in lines if line.strip() and not _COMMENT.match(line)])
        return Table(path, collect_rows(path, _split_lines(path, lines, separator)), separator)


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [word.strip('"') for word in _WORD.findall(line)]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _separator(lines: list[str]) -> str:
    """The separator that turns most of the text into numbers."""
    sample = [line[:2000] for line in lines[:100] + lines[100:][-100:]]

    def score(separator: str) -> float:
        cells = (cell.strip() for line in sample for cell in _split(line, separator))
        covered = sum(len(cell) + 1 for cell in cells if _QUANTITY.fullmatch(cell))
        return covered / 2 if separator == " " else covered  # spaces lose empty cells: a last resort

    # "250,20" is two cells, unless a line such as "-0,002" shows one column with decimal commas.
    one_column = any(_ONLY_A_FRACTION.fullmatch(line.strip()) for line in sample)
    return max(";\t|, " if one_column else ",;\t| ", key=score)


def _split_lines(path: Path, lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    started = False
    remaining = enumerate(lines, 1)
    for index, line in remaining:
        if comment := _COMMENT.match(line):
            if not started:  # a title, or the header as NumPy writes it; never data
                cells = _split(line[comment.end() :], separator)
                yield index, [line] if any(number(cell.strip()) is not None for cell in cells) else cells
            continue
        while line.count('"') % 2 and re.search(rf'(?:^|{re.escape(separator)})"[^"]*$', line):
            if (following := next(remaining, None)) is None or following[0] > index + 20:
                raise InputError(f"{path}, line {index}: a quotation mark is never closed")
            line += " " + following[1]
        # A lone "" is how pandas writes a hole in a single column; it must not pass for an empty line.
        cells = ["NaN"] if line == '""' else _split(line, separator)
        started = started or any(number(cell.strip()) is not None for cell in cells)
        yield index, cells


def _read_workbook(path: Path) -> Table:
    import openpyxl

    with reading(path, "an xlsx workbook", MAX_TEXT_BYTES):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of {MAX_TEXT_BYTES // 10**6} MB")
        with (
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as results,
            closing(openpyxl.load_workbook(path, read_only=True)) as formulas,
        ):
            sheets = {}
            for sheet, source in zip(results.worksheets, formulas.worksheets, strict=True):
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some writers state them wrongly
                    source.reset_dimensions()
                    rows = enumerate(zip(sheet.values, source.values, strict=True), 1)
                    sheets[sheet.title] = collect_rows(
                        path, ((i, list(map(_text, *pair))) for i, pair in rows)
                    )
    full = [name for name, rows in sheets.items() if _count_numbers(rows) > 2]
    if len(full) > 1:
        raise InputError(f"{path}: several sheets hold numbers ({some(full)}); keep one, or hide the others")
    return Table(path, max(sheets.values(), key=_count_numbers, default=[]), None)


def _text(result: object, formula: object) -> str:
    """A formula that was never calculated stays a formula, so that it is not taken for an empty cell."""
    value = formula if result is None else result
    return "" if value is None else str(value).translate(_PLAIN)


def _count_numbers(rows: list[Row]) -> int:
    return sum(bool(_QUANTITY.fullmatch(text)) for row in rows[:100] for text in row.cells)

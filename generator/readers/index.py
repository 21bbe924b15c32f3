"""Lists of clips: a table with the columns file, speaker and label, or a folder with a subfolder a word."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..arrays import Samples
from ..errors import InputError
from ..spreadsheet import unguarded
from .audio import read_audio
from .files import quoted, read_text, reading
from .table import WORKBOOKS, Row, Table, collect_rows, number, read_table

REQUIRED = ("file", "speaker", "label")
COLUMNS = (*REQUIRED, "start", "end")
SEPARATORS = ",;\t| "
TITLE_ROWS = 50
AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf")


@dataclass(frozen=True)
class Clip:
    file: Path
    speaker: str
    label: str  # may be empty
    start: int  # in the file's own samples
    end: int | None  # one past the last; None for the file's end
    header: tuple[str, ...]  # with `row`, the index as it was written
    row: tuple[str, ...]
    where: str  # for messages


def read_index(path: Path) -> list[Clip]:
    """The clips, in the index's order. Files are relative to the index."""
    if path.is_dir():
        return _read_folder(path)
    table = read_table(path) if path.suffix.lower() in WORKBOOKS else _read_delimited(path)
    header = max(table.rows[:TITLE_ROWS], key=lambda row: _named(row.cells), default=Row(1, []))
    names = [_name(cell) for cell in header.cells]
    for name in COLUMNS:
        if names.count(name) > 1 or (name in REQUIRED and name not in names):
            cause = "two columns" if name in names else "no column"
            raise InputError(f"{path}: has {cause} {name!r}; an index has the columns {', '.join(REQUIRED)}")
    rows = [row for row in table.rows if row.line > header.line and row.cells != header.cells]
    rows = [row for row in rows if not (row.filled == [0] and row[0].startswith("#"))]
    if not rows:
        raise InputError(f"{path}: lists no clips")
    table.check_aligned([header, *rows])
    columns = {name: names.index(name) for name in COLUMNS if name in names}
    return [_clip(table, header, columns, row) for row in rows]


def clip_samples(clips: Sequence[Clip], sample_rate_hz: int) -> list[Samples]:
    """Each clip's first channel at that rate. A file is decoded once, however many clips it holds."""
    import soundfile

    by_file = defaultdict(list)
    for clip in clips:
        by_file[clip.file].append(clip)
    cut = {}
    for file, held in by_file.items():
        samples, info = read_audio(file, sample_rate_hz)[0], soundfile.info(file)
        for clip in held:
            end = info.frames if clip.end is None else clip.end
            if not clip.start < end <= info.frames:
                raise InputError(
                    f"{clip.where}: runs past the end of {file}, which has {info.frames} samples"
                )
            first, last = (int(n * sample_rate_hz / info.samplerate + 0.5) for n in (clip.start, end))
            cut[clip] = samples[first:last].copy()  # so that the rest of the file is freed
    return [cut[clip] for clip in clips]


def _read_folder(folder: Path) -> list[Clip]:
    """`word/take.wav` is all one speaker's; `word/speaker/take.wav` names them."""
    clips = []
    for file in sorted(folder.glob("*/**/*")):
        parts = file.relative_to(folder).parts
        if file.suffix.lower() in AUDIO_SUFFIXES and not any(part.startswith((".", "__")) for part in parts):
            row = "/".join(parts), parts[1] if len(parts) > 2 else "", parts[0]
            clips.append(Clip(file, row[1], row[2], 0, None, REQUIRED, row, str(file)))
    if not clips:
        raise InputError(f"{folder}: has no subfolder with audio; give it one for each word, or name a CSV")
    return clips


def _read_delimited(path: Path) -> Table:
    """`read_table` finds a separator by the numbers and takes `*` for a comment; an index may be all text."""
    text = read_text(path)
    top = text.split("\n", TITLE_ROWS)[:TITLE_ROWS]
    separator = max(SEPARATORS, key=lambda mark: max(_named(line.split(mark)) for line in top))
    with reading(path, "a table"):
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = collect_rows(path, ((reader.line_num, [*map(unguarded, cells)]) for cells in reader))
    for row in rows:
        for cell in row.cells:
            if "\n" in cell and separator in cell:  # it has swallowed the rows after it
                raise InputError(
                    f"{path}, line {row.line - cell.count(chr(10))}: a quotation mark is never closed"
                )
    return Table(path, rows, separator)


def _name(cell: str) -> str:
    return cell.strip().strip('#" ').lower()


def _named(cells: list[str]) -> int:
    return len(set(map(_name, cells)).intersection(COLUMNS))


def _clip(table: Table, header: Row, columns: dict[str, int], row: Row) -> Clip:
    where, width = f"{table.path}, line {row.line}", len(header.cells)
    if row.filled[-1] >= width:
        raise InputError(f"{where}: has more cells than the header; quote text that holds the separator")

    def sample(name: str) -> int | None:
        if name not in columns or not (text := row[columns[name]]):
            return None
        value = number(text)
        if value is None or value < 0 or value % 1 or re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            raise InputError(
                f"{table.where(row, columns[name])}: {name} is {quoted(text)}; "
                "it counts whole samples from 0, in plain digits"
            )
        return int(value)

    name, speaker, label = (row[columns[name]] for name in REQUIRED)
    if len({bool(row[columns[name]]) for name in ("start", "end") if name in columns}) > 1:
        raise InputError(f"{where}: give both start and end, or neither for the whole file")
    start, end = sample("start") or 0, sample("end")
    if end is not None and end <= start:
        raise InputError(f"{where}: end, {end}, is not after start, {start}")
    file = table.path.parent / name.replace("\\", "/")
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise InputError(f"{where}: {f'there is no file {str(file)!r:.300}' if name else 'names no file'}")
    return Clip(
        file, speaker, label, start, end, tuple(header.cells), tuple(row[i] for i in range(width)), where
    )

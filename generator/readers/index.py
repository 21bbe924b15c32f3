"""Lists of clips: a table with the columns file, speaker and label, or a folder with a subfolder a word."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..arrays import Samples
from ..errors import InputError
from .audio import read_audio
from .table import Table, read_table

COLUMNS = ("file", "speaker", "label", "start", "end")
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
    return _read_folder(path) if path.is_dir() else _read_rows(read_table(path))


def clip_samples(clips: Sequence[Clip], sample_rate_hz: int) -> list[Samples]:
    """Each clip's first channel at that rate. A file is decoded once, however many clips it holds."""
    import soundfile

    by_file = defaultdict(list)
    for position, clip in enumerate(clips):
        by_file[clip.file].append(position)
    cut = {}
    for file, positions in by_file.items():
        samples = read_audio(file, sample_rate_hz)[0]
        info = soundfile.info(file)
        for position in positions:
            clip = clips[position]
            end = info.frames if clip.end is None else clip.end
            if not clip.start < end <= info.frames:
                raise InputError(f"{clip.where}: is past the end of {file.name}")
            first, last = (round(n * sample_rate_hz / info.samplerate) for n in (clip.start, end))
            cut[position] = samples[first:last].copy()
    return [cut[position] for position in range(len(clips))]


def _read_folder(folder: Path) -> list[Clip]:
    files = [f for f in sorted(folder.glob("*/*")) if f.suffix.lower() in AUDIO_SUFFIXES]
    rows = [(f.relative_to(folder).as_posix(), "", f.parent.name) for f in files]
    return [Clip(folder / r[0], r[1], r[2], 0, None, COLUMNS[:3], r, str(folder / r[0])) for r in rows]


def _read_rows(table: Table) -> list[Clip]:
    header, *rows = table.rows
    clips = []
    for row in rows:
        cell = dict(zip(header.cells, row.cells, strict=False))
        clips.append(
            Clip(
                table.path.parent / cell["file"],
                cell["speaker"],
                cell["label"],
                int(cell.get("start", 0)),
                int(cell["end"]) if "end" in cell else None,
                tuple(header.cells),
                tuple(row.cells),
                f"{table.path}, line {row.line}",
            )
        )
    return clips

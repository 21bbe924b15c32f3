"""The forms that audiograms come in, each read into unchecked readings by listener and ear."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

from ..errors import InputError
from .files import quoted, read_text, reading
from .points import NO_RESPONSE, Point, is_named, read_layout, words
from .table import Row, Table, number, read_table

MAX_EXPORT_BYTES = 16_000_000_000

_EARS = {"left": "left", "l": "left", "lt": "left", "right": "right", "r": "right", "rt": "right"}
_EARS |= {"links": "left", "gauche": "left", "rechts": "right", "droite": "right"}
_SHORT_EARS = {"le": "left", "as": "left", "re": "right", "ad": "right"}  # words too, so only on their own
_EAR_KEY = re.compile(r"(?:test )?(?:ear|side|ear side|ohr|oreille)", re.I)
_LISTENER_KEY = re.compile(
    r"(?:listener|patient|subject|participant|person|client) ?(?:id|name|no|number)?|id|name|seqn", re.I
)
_KEYS = re.compile(f"{_EAR_KEY.pattern}|{_LISTENER_KEY.pattern}", re.I)
_FREE_TEXT = re.compile(f"(?:note|comment|remark).*|{_LISTENER_KEY.pattern}", re.I)
_THRESHOLD = re.compile(
    r"db|hl|dbhl|htl|thresholds?|thr|hearing|levels?|loss|values?|ear|air|ac|conduction|(?:un)?masked|unaided"
    r"|audiogram|in|f|freq|frequency",
    re.I,
)
_OTHER_TEST = re.compile(r"bone|bc|ucl|ldl|ull|mcl|masking|aided|gain|spl|dbspl", re.I)
_NHANES = re.compile(r"AUXU(500|1K(?=1)|[2-8]K)1?([LR])", re.I)  # 1K2 is the retest at 1 kHz


@dataclass(frozen=True)
class Reading:
    frequency_hz: float
    text: str
    where: str


@dataclass
class Ear:
    """One ear as its file gives it. A fault of this ear alone waits in `fault` until it is used."""

    path: Path
    listener: str | None
    side: str | None
    readings: list[Reading] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fault: str | None = None


def read_ears(path: Path) -> list[Ear]:
    """Every ear of a file, in the file's order."""
    read = {".json": _clarity, ".xml": _apple_health, ".zip": _apple_health}.get(path.suffix.lower(), _table)
    if ears := read(path):
        return ears
    raise InputError(f"{path}: holds no audiogram")


@cache
def side_named(text: str) -> str | None:
    parts = [word.lower() for word in words(text) if not _THRESHOLD.fullmatch(word)]
    sides = {_EARS[word] for word in parts if word in _EARS}
    return sides.pop() if len(sides) == 1 else _SHORT_EARS.get(" ".join(parts))


@cache
def _describe(heading: str) -> tuple[str | None, str | None, bool]:
    """A heading's listener and side, and whether it says that it holds thresholds."""
    side = side_named(heading)
    known = [w for w in words(heading) if _THRESHOLD.fullmatch(w) or (side and side_named(w))]
    name = " ".join(word for word in words(heading) if word not in known) if known else heading
    return name or None, side, bool(known)


@cache
def _other_test(text: str) -> str | None:
    return text if len(words(text)) <= 5 and any(map(_OTHER_TEST.fullmatch, words(text))) else None


def _flagged(point: Point, side: str | None) -> bool:
    """Whether another cell of the row says that there was no response."""
    return any(
        text.lower() in ("nr", "no response")
        or (text.lower() in ("1", "x", "y", "yes", "true") and NO_RESPONSE.search(header))
        for header, text in point.labels.items()
        if side_named(header) in (None, side) and not is_named(header, _KEYS)
    )


def _table(path: Path) -> list[Ear]:
    layout = read_layout(_rename_nhanes(read_table(path)))
    points = layout.points(_KEYS)
    if re.search(r"db[ _]?spl", layout.title, re.I) and not re.search(
        r"(?<![a-z])(db)?hl", layout.title, re.I
    ):
        raise InputError(f"{path}: its levels are in dB SPL; an audiogram is in dB HL")
    # Beside columns that say they hold thresholds, one that does not (age, say) is no listener.
    marked = layout.column is not None and any(
        _describe(heading)[2] and not _other_test(heading) for heading in {p.heading for p in points}
    )
    titled = {word.lower() for word in words(layout.title)} & {"left", "right"}
    ears: dict[tuple[str, str | None], Ear] = {}
    skipped: dict[str, None] = {}
    for point in points:
        name, side, is_threshold = _describe(point.heading)
        kinds = [t for header, t in point.labels.items() if not is_named(header, _FREE_TEXT)]
        if other := next(filter(None, map(_other_test, [point.heading, *kinds])), None):
            skipped[other] = None
            continue
        if marked and not is_threshold:
            skipped[point.heading] = None
            continue
        name = point.label(_LISTENER_KEY) or name
        if name and name.lower() in ("left", "right"):
            name, side = None, side_named(name)
        ear_label = point.label(_EAR_KEY)
        unheaded = (_EARS[text.lower()] for text in kinds if text.lower() in ("left", "right"))
        side = side or side_named(ear_label) or next(unheaded, None)
        if side is None and len(titled) == 1:
            side = min(titled)
        ear = ears.setdefault(((name or "").casefold(), side), Ear(path, name, side))
        if side is None and ear_label.lower() not in ("", "both"):
            ear.fault = f"{point.where}: the ear {quoted(ear_label)} is neither left nor right"
        ear.readings.append(
            Reading(point.frequency_hz, "NR" if _flagged(point, side) else point.text, point.where)
        )
    notes = [f"{quoted(name)} is not read: only unaided air-conduction thresholds are." for name in skipped]
    if notes and not ears:
        raise InputError(f"{path}: {notes[0]}")
    return [replace(ear, notes=notes) for ear in ears.values()]


def _rename_nhanes(table: Table) -> Table:
    """Turn AUXU500R into 'R 500', and hide the survey's other variables."""
    for index, row in enumerate(table.rows[:10]):
        if any(map(_NHANES.fullmatch, row.cells)):
            names = {
                c: f"{m[2]} {m[1]}" for c, text in enumerate(row.cells) if (m := _NHANES.fullmatch(text))
            }
            names |= {c: text for c, text in enumerate(row.cells) if is_named(text, _LISTENER_KEY)}
            columns = range(len(row.cells))
            body = [
                Row(r.line, [r[c] if c in names else "" for c in columns]) for r in table.rows[index + 1 :]
            ]
            header = Row(row.line, [names.get(c, "") for c in columns])
            return replace(table, rows=[header, *(r for r in body if r.filled)])
    return table


def _clarity(path: Path) -> list[Ear]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) != value:
                raise InputError(f"{path}: the key {quoted(key)} stands twice, with different values")
        return found

    with reading(path, "JSON"):
        document = json.loads(read_text(path), object_pairs_hook=unique)
    if isinstance(document, dict) and "audiogram_cfs" not in document:
        entries = list(document.items())
    else:
        entries = [(None, entry) for entry in (document if isinstance(document, list) else [document])]
    ears = []
    for key, entry in entries:
        for side in ("left", "right"):
            if not isinstance(entry, dict) or (member := f"audiogram_levels_{side[0]}") not in entry:
                continue
            name = key or str(entry.get("name") or "") or None
            ears.append(ear := Ear(path, name, side))
            where = f"{path}, {member}" + (f" of {quoted(name)}" if name else "")
            frequencies, levels = entry.get("audiogram_cfs"), entry[member]
            if not (isinstance(frequencies, list) and isinstance(levels, list)) or len(frequencies) != len(
                levels
            ):
                ear.fault = f"{where}: must be a list with one level for each of audiogram_cfs"
                continue
            for frequency, level in zip(frequencies, levels, strict=True):
                if (frequency_hz := number(str(frequency).strip())) is None:
                    ear.fault = f"{where}: {quoted(str(frequency))} in audiogram_cfs is not a frequency in Hz"
                else:
                    ear.readings.append(Reading(frequency_hz, str(level).strip(), where))
    if not ears:
        raise InputError(f"{path}: holds no listener with audiogram_cfs and audiogram_levels_l or _r")
    return ears


@contextmanager
def _open_export(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() != ".zip":
        with path.open("rb") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:  # the export's name depends on the phone's language
        found = [m for m in archive.infolist() if re.fullmatch(r"(?!__MACOSX).*(?<!_cda)\.xml", m.filename)]
        if len(found) != 1 or found[0].file_size > MAX_EXPORT_BYTES:
            raise InputError(f"{path}: must hold one export.xml of {MAX_EXPORT_BYTES // 10**9} GB at most")
        with archive.open(found[0]) as member:
            yield member


def _apple_health(path: Path) -> list[Ear]:
    tests: list[tuple[datetime, list[tuple[str, dict[str, str]]]]] = []
    parser = expat.ParserCreate()

    def element(tag: str, attributes: dict[str, str]) -> None:
        if tag == "Audiogram":
            tests.append((datetime.strptime(attributes.get("startDate", ""), "%Y-%m-%d %H:%M:%S %z"), []))
        elif tag == "SensitivityPoint" and tests:
            tests[-1][1].append((f"{path}, line {parser.CurrentLineNumber}", attributes))

    parser.StartElementHandler = element
    with reading(path, "an Apple Health export", MAX_EXPORT_BYTES), _open_export(path) as file:
        stream = io.TextIOWrapper(file, encoding="utf-8-sig")
        prolog, root, text = stream.read(1 << 20).partition("<HealthData")
        if not root:
            raise InputError(f"{path}: is not an Apple Health export: it has no HealthData element")
        parser.Parse("\n" * prolog.count("\n") + root + text)  # without the DTD, so no entity is expanded
        while text := stream.read(1 << 20):
            parser.Parse(text)
        parser.Parse("", True)
    if not tests:
        return []
    date, points = max(tests, key=lambda test: test[0])
    notes = [f"Of {len(tests)} audiograms, the latest is used ({date:%Y-%m-%d %H:%M})."] if tests[1:] else []
    ears = [Ear(path, None, side, notes=notes) for side in ("left", "right")]
    for ear in ears:
        for where, point in points:
            text = point.get(f"{ear.side}EarValue", "").strip()
            frequency_hz = number(point.get("frequencyValue", "").strip())
            units = point.get("frequencyUnit"), point.get(f"{ear.side}EarUnit", "dBHL")
            level, ceiling = number(text), number(point.get(f"{ear.side}EarClampingRangeUpperBound", ""))
            if frequency_hz is None or units != ("Hz", "dBHL"):
                ear.fault = f"{where}: expected a frequency in Hz and a level in dBHL"
            else:
                clamped = level is not None and ceiling is not None and level >= ceiling
                ear.readings.append(Reading(frequency_hz, f">{ceiling:g}" if clamped else text, where))
    return [ear for ear in ears if ear.fault or any(point.text for point in ear.readings)]

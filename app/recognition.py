"""`stapes recognize`: clips through the recogniser, speaker by speaker."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from stapes.generator.arrays import Samples
from stapes.generator.design.chain import Design
from stapes.generator.output import check_writable, write_folder
from stapes.generator.readers.files import some
from stapes.generator.readers.index import Clip, clip_samples, read_index
from stapes.generator.spreadsheet import csv_bytes
from stapes.sim.engines.listener import start_listener
from stapes.sim.listener import NO_WORD

COLUMN = "recognized"
_LEDGER = ".stapes-recognize.json"


@dataclass(frozen=True)
class Recognized:
    output: Path
    words: tuple[str, ...]  # for each clip; empty where it was rejected
    scored: int  # clips whose label is one of the model's words
    errors: int  # among those, with the rejected ones
    notes: tuple[str, ...]

    def __str__(self) -> str:
        lines = [f"Wrote {self.output}: {len(self.words):,} clips, {self.words.count(''):,} rejected."]
        if self.scored:
            share = f"{self.errors / self.scored:.1%}"
            lines.append(
                f"Wrong or rejected: {self.errors:,} of {self.scored:,} labelled commands ({share})."
            )
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


def recognize_index(
    design: Design,
    index: Path,
    output: Path,
    adapt: Path | None,
    engine: str,
    reject: bool,
    progress: Callable[[str], None],
) -> Recognized:
    assert design.recogniser
    labels, rate = design.recogniser.labels, design.device.sample_rate_hz
    check_writable(output.parent, [output.name], _LEDGER)
    progress("Reading the clips")
    clips = read_index(index)
    tests = _by_speaker(clips, rate)
    lessons = _by_speaker(
        [clip for clip in read_index(adapt) if clip.speaker in tests] if adapt else [], rate
    )
    found: dict[int, str] = {}
    with start_listener(design, engine) as listener:
        for speaker, sounds in tests.items():
            listener.init()
            listener.reject(reject)
            for sound in lessons[speaker].values():
                listener.hear_clip(sound)
            listener.freeze(True)
            for position, sound in sounds.items():
                progress(f"Recognising: {len(found):,} of {len(clips):,} clips")
                word = listener.hear_clip(sound)
                found[position] = labels[word.index] if word and word.index != NO_WORD else ""
    words = tuple(found[position] for position in range(len(clips)))
    write_folder(output.parent, {output.name: _table(clips, words)}, _LEDGER, prune=False)

    most_s = design.recogniser.boundaries.max_frames / 100
    long = sum(len(sound) > most_s * rate for sounds in tests.values() for sound in sounds.values())
    notes = [f"{long:,} clips last over {most_s:g} s; only their loudest part was heard."] if long else []
    if adapt and (unadapted := [speaker for speaker in tests if not lessons[speaker]]):
        notes.append(f"{adapt} has no clips of the speakers {some(unadapted)}.")
    if unknown := dict.fromkeys(clip.label for clip in clips if clip.label and clip.label not in labels):
        notes.append(f"The model has no words for the labels {some(unknown)}.")
    wrong = [word != clip.label for clip, word in zip(clips, words, strict=True) if clip.label in labels]
    return Recognized(output, words, len(wrong), sum(wrong), tuple(notes))


def _by_speaker(clips: Sequence[Clip], sample_rate_hz: int) -> dict[str, dict[int, Samples]]:
    """Each speaker's sounds, by their places among the clips."""
    speakers: dict[str, dict[int, Samples]] = defaultdict(dict)
    for position, sound in enumerate(clip_samples(clips, sample_rate_hz)):
        speakers[clips[position].speaker][position] = sound
    return speakers


def _table(clips: Sequence[Clip], words: Sequence[str]) -> bytes:
    header = clips[0].header
    kept = [i for i, name in enumerate(header) if name != COLUMN]
    rows = zip([header, *(clip.row for clip in clips)], [COLUMN, *words], strict=True)
    return csv_bytes([*(row[i] for i in kept), word] for row, word in rows)

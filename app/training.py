"""`stapes train`: from indexes of clips to a model file."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.frontend import DIMENSIONS, FRAME_SCALES, HOP, RATE_HZ, design_frontend
from stapes.generator.errors import InputError
from stapes.generator.readers.audio import read_audio
from stapes.generator.readers.files import quoted, some
from stapes.generator.readers.index import Clip, clip_samples, read_index
from stapes.generator.words.em import METHODS
from stapes.generator.words.endpoints import find_endpoints
from stapes.generator.words.hmms import Take
from stapes.generator.words.model import (
    MAX_WORDS,
    WORD_STATES,
    WordModel,
    check_replaceable,
    is_label,
    save_model,
)
from stapes.generator.words.noise import coloured_noises, excerpt
from stapes.generator.words.training import train_model
from stapes.sim.fixed.frontend import clip_features
from stapes.sim.signals import to_samples

MAX_CLIPS = 20_000
MAX_WORD_FRAMES = 200
MARGIN_FRAMES = 50  # of silence kept on each side of a word
NOISY_SNR_DB = (5, 20)
QUIET_SNR_DB = (30, 50)
QUIET_MARGIN_FRAMES = 30
SILENT_STEPS = 4  # a silent clip strays further from its median for under...
SILENT_SAMPLES = 240  # ...this long, as resampling rings at the ends of an offset
FEW_TAKES = 5
_NOTES_SHOWN = 10

_Copy = tuple[Floats, tuple[int, int]]


@dataclass(frozen=True)
class Trained:
    model: WordModel
    file: Path
    clips: int  # that were used
    speakers: int
    passes: int  # of EM over the normalised features
    notes: tuple[str, ...]

    def __str__(self) -> str:
        counts = {"word": len(self.model.labels), "clip": self.clips, "speaker": self.speakers}
        sizes = ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        lines = [f"Wrote {self.file}: {sizes}; {self.passes} passes of EM."]
        lines += [f"Words: {some(self.model.labels, MAX_WORDS)}"]
        lines += [f"Note: {note}" for note in self.notes[:_NOTES_SHOWN]]
        if len(self.notes) > _NOTES_SHOWN:
            lines += [f"Note: {len(self.notes) - _NOTES_SHOWN} more clips are left out."]
        return "\n".join(lines)


class _Unusable(Exception):
    """Why a clip is left out."""


def train(
    indexes: Sequence[Path],
    output: Path,
    *,
    noise: Sequence[Path] = (),
    em: str = "incremental",
    progress: Callable[[str], None] = lambda _: None,
) -> Trained:
    if em.lower() not in METHODS:
        raise InputError(f"--em: there is no method {quoted(em)}; choose from {', '.join(METHODS)}")
    check_replaceable(output)
    clips = [clip for index in indexes for clip in read_index(index)]
    labels = vocabulary(clips)
    takes, used, left_out = make_takes(clips, labels, [read_noise(file) for file in noise], progress)
    model, passes = train_model(labels, takes, em.lower(), progress)
    save_model(model, output)
    counts, speakers = Counter(clip.label for clip in used), len({clip.speaker for clip in used})
    few = [label for label in labels if counts[label] < FEW_TAKES]
    notes = [f"there are fewer than {FEW_TAKES} takes of {some(few)}; record more."] if few else []
    if len(labels) == 1:
        notes += ["with one word, only rejection tells it from other sounds."]
    return Trained(model, output, len(used), speakers, passes, (*notes, *left_out))


def vocabulary(clips: Sequence[Clip]) -> list[str]:
    if not 0 < len(clips) <= MAX_CLIPS:
        raise InputError(f"training takes 1 to {MAX_CLIPS:,} clips, not {len(clips):,}")
    for clip in clips:
        if not is_label(clip.label):
            cause = f"the label {quoted(clip.label)} is too long, or holds a control character"
            raise InputError(f"{clip.where}: {cause if clip.label else 'has no label, which training needs'}")
    labels = sorted({clip.label for clip in clips})
    if len(labels) > MAX_WORDS:
        raise InputError(
            f"there are {len(labels)} different labels ({some(labels)}); the limit is {MAX_WORDS}"
        )
    return labels


def read_noise(file: Path) -> Floats:
    samples = read_audio(file, RATE_HZ)[0]
    if not np.ptp(samples.astype(float)):
        raise InputError(f"{file}: is silent, so it is no use as noise")
    return samples - samples.mean()


def make_takes(
    clips: Sequence[Clip], labels: Sequence[str], noises: Sequence[Floats], progress: Callable[[str], None]
) -> tuple[list[Take], list[Clip], list[str]]:
    """The takes of every usable clip, those clips, and a note on each of the others."""
    progress("Reading the clips")
    synthetic, rng = coloured_noises(RATE_HZ), np.random.default_rng(0)
    takes, used, left_out = [], [], {}
    for done, (clip, samples) in enumerate(zip(clips, clip_samples(clips, RATE_HZ), strict=True)):
        if done % 200 == 0:
            progress(f"Measuring clip {done + 1} of {len(clips)}")
        try:
            copies = _copies(samples, noises or synthetic, synthetic, rng)
        except _Unusable as cause:
            left_out[clip] = f"{clip.where} is left out: {cause}."
        else:
            takes += [Take(labels.index(clip.label), clip.speaker, *copy) for copy in copies]
            used.append(clip)
    heard = {clip.label for clip in used}
    for clip, note in left_out.items():
        if clip.label not in heard:
            raise InputError(f"no clip of {quoted(clip.label)} is usable; {note}")
    return takes, used, list(left_out.values())


def _copies(
    samples: Samples, noises: Sequence[Floats], faint: Sequence[Floats], rng: np.random.Generator
) -> list[_Copy]:
    """Features and endpoints: as recorded, in noise, and with other lengths of quiet around the word.

    The last is there because an utterance's mean depends on how much silence it holds.
    """
    frames = _frames(samples)
    if len(frames) < WORD_STATES:
        raise _Unusable(f"it lasts only {1000 * len(samples) // RATE_HZ} ms")
    if np.count_nonzero(np.abs(samples - np.median(samples)) > SILENT_STEPS) < SILENT_SAMPLES:
        raise _Unusable("it is silent")
    first, end = find_endpoints(frames[:, DIMENSIONS])
    if end - first > MAX_WORD_FRAMES:
        seconds = np.array([end - first, MAX_WORD_FRAMES]) * HOP / RATE_HZ
        raise _Unusable("its sound lasts {:.2f} s, and a word at most {:.0f} s".format(*seconds))
    if end - first < WORD_STATES:
        raise _Unusable("it holds only a click")
    overhang = len(samples) // HOP - len(frames)  # hops that the last window needs
    power = float(np.var(samples[HOP * first : HOP * (end + overhang)]))

    def mixed(before: int, after: int, noises: Sequence[Floats], snr_db: tuple[int, int]) -> _Copy:
        sound = _stretch(samples, HOP * (first - before), HOP * (end + after + overhang))
        noise = excerpt(noises, len(sound), power / 10 ** (rng.uniform(*snr_db) / 10), rng)
        return _frames(to_samples(sound + noise))[:, :DIMENSIONS], (before, before + end - first)

    before, after = min(first, MARGIN_FRAMES), min(len(frames) - end, MARGIN_FRAMES)
    spare = rng.integers(QUIET_MARGIN_FRAMES + 1, size=4).tolist()
    return [
        (frames[first - before : end + after, :DIMENSIONS].copy(), (before, before + end - first)),
        mixed(max(before, spare[0]), max(after, spare[1]), noises, NOISY_SNR_DB),
        mixed(spare[2], spare[3], faint, QUIET_SNR_DB),
    ]


def _frames(samples: Samples) -> Floats:
    """The integer front end's, in natural units, which single precision holds exactly."""
    return (clip_features(design_frontend(RATE_HZ), samples) / FRAME_SCALES).astype(np.float32)


def _stretch(samples: Samples, start: int, end: int) -> Floats:
    """The samples from start to end, and their mean where that runs past them."""
    padding = max(-start, 0), max(end - len(samples), 0)
    return np.pad(samples[max(start, 0) : end].astype(float), padding, mode="mean")

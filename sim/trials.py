"""The runs that verification makes: a sound, and the path that closes the loop."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.chain import Design
from stapes.generator.design.controls import Controls
from stapes.generator.design.limiter import LEAST_LIMIT
from stapes.generator.design.spectrum import amplitude
from stapes.generator.design.stability import NO_PATH_MARGIN_DB
from stapes.generator.fitting import encode_fitting
from stapes.generator.readers.audio import AudioReader

from .events import Control, NewPath, Refit, Trim, Volume
from .signals import adversarial, at_level, grazes, speech_like, speech_noise, to_samples, whole_blocks

NO_PATH = np.zeros(0)
GUARDED_TAIL_S = 1
_DECAY_DB = 100


@dataclass(frozen=True)
class Trial:
    name: str
    chunks: Iterable[Samples | Control | NewPath]  # whole blocks, and what happens between them
    path: Floats | None = None  # None leaves the loop open
    ends_quiet: bool = False  # for so long that a stable loop has rung out
    compared: bool = True  # with the reference, stage by stage
    guarded: bool = False  # no proof covers its loop, so it may howl until the guard acts


def chunk_samples(design: Design) -> int:
    """How much of a long sound to take at a time."""
    return 65536 - 65536 % design.device.block_samples


def speech(design: Design, seconds: float, level_db_spl: float = 65, seed: int = 0) -> Samples:
    device = design.device
    signal = speech_like(seconds, device.sample_rate_hz, seed)
    sound = to_samples(at_level(signal, level_db_spl, device.full_scale_db_spl))
    return whole_blocks(sound, device.block_samples)


def noisy_speech(design: Design) -> Samples:
    """A second of noise, and then speech 10 dB above it."""
    device, rate = design.device, design.device.sample_rate_hz
    talk = np.pad(at_level(speech_like(2.5, rate, seed=4), 65, device.full_scale_db_spl), (rate, 0))
    noise = at_level(speech_noise(3.5, rate), 55, device.full_scale_db_spl)
    return whole_blocks(to_samples(talk + noise), device.block_samples)


def open_trials(design: Design) -> Iterator[Trial]:
    rate, block = design.device.sample_rate_hz, design.device.block_samples
    extremes = whole_blocks(adversarial(design), block)
    yield Trial("speech-like sound at 65 dB SPL", [speech(design, 2)])
    yield Trial("speech-like sound at 90 dB SPL", [speech(design, 1, 90, seed=1)])
    yield Trial("adversarial sound", [extremes])
    if design.stages.compensation and design.stages.limiter:
        clicks = grazes(design.stages.compensation.taps.quantised, design.stages.limiter.limit, rate)
        yield Trial("clicks at the limit", [whole_blocks(clicks, block)])
    if design.stages.bands or design.stages.ecss:
        yield Trial("speech-like sound in noise", [noisy_speech(design)])
    if design.stages.canceller:
        yield Trial("adversarial sound with no path", [extremes], NO_PATH)
    if design.stages.controls:
        yield Trial("volume, trim and fittings", _controlling(design, design.stages.controls), compared=False)


def _controlling(design: Design, controls: Controls) -> Iterator[Samples | Control]:
    """Each control once within its range and once beyond it, and fittings sound and damaged."""
    words, places = controls.words, controls.places
    words[places["taps"]] = -words[places["taps"]][::-1]
    words[places["limit"]] = max(words[places["limit"]][0] // 2, LEAST_LIMIT)
    other, own = encode_fitting(controls, words), encode_fitting(controls)
    words[places["limit"]] = 0
    damaged = [encode_fitting(controls, words), own[:-1], own[:14] + bytes([own[14] ^ 1]) + own[15:]]
    events: list[Control] = [Volume(-125), Volume(1), Refit(other), *map(Refit, damaged), Volume(0)]
    sound = speech(design, 0.1, 85)
    for event in [*events, Trim(-15, -31), Trim(0, 1), Refit(own)]:
        yield sound
        yield event
    yield sound


def howl_trials(design: Design) -> Iterator[Trial]:
    """Speech and a loud burst excite each loop; then quiet shows whether it rings out.

    The quiet has a microphone's noise. In digital silence, the limiter can quench an unstable loop for good.
    """
    if not design.wearer or not design.stages.compensation:
        return
    device, certificate = design.device, design.wearer.certificate
    margin_db, taps = certificate.bound.margin_db, len(design.stages.compensation.taps.integers)
    rng = np.random.default_rng(2)
    burst = rng.standard_normal(device.sample_rate_hz // 20)
    sound = np.concatenate(
        [speech(design, 0.4, seed=2), to_samples(at_level(burst, 90, device.full_scale_db_spl))]
    )

    def then_quiet(path: Floats, decay_db: float, guarded: bool) -> Samples:
        trip = max(len(path), len(design.modelled_path())) + design.delay_samples + taps
        ring_out_s = min(trip * _DECAY_DB / decay_db / device.sample_rate_hz, 8)
        if guarded and (guard := design.stages.guard):  # time for a dozen of its tests
            ring_out_s += GUARDED_TAIL_S + 12 * (guard.nudge_ticks + guard.duck_ticks) * guard.tick_ms / 1000
        quiet = rng.standard_normal(int((ring_out_s + 0.4) * device.sample_rate_hz))
        return whole_blocks(np.concatenate([sound, to_samples(0.5 * quiet)]), device.block_samples)

    loops = [(f"the path {path.name!r}", path.taps, margin_db) for path in design.paths]
    for name, path, decay_db in [*loops, ("no path", NO_PATH, NO_PATH_MARGIN_DB)]:
        mismatch = certificate.bound.no_path if path is NO_PATH else certificate.bound.total
        guarded = (
            bool(design.stages.guard) and certificate.margin_against(mismatch) < NO_PATH_MARGIN_DB - 0.01
        )
        chunks = [then_quiet(path, decay_db, guarded)]
        yield Trial(name, chunks, path, ends_quiet=True, compared=False, guarded=guarded)
    if design.stages.guard:
        first = design.paths[0]
        for change, path in changes_of(first.taps).items():
            steps: list[Samples | NewPath] = [
                speech(design, 0.1),
                NewPath(path),
                then_quiet(path, margin_db, guarded=True),
            ]
            yield Trial(
                f"the path {first.name!r} turning {change}", steps, first.taps, ends_quiet=True, guarded=True
            )


def changes_of(path: Floats) -> dict[str, Floats]:
    """What no certificate covers."""
    return {"10 dB stronger": amplitude(10) * path, "one sample later": np.pad(path, (1, 0))}


class Recordings:
    """The user's audio as trials: in open loop, and through the path with the least margin."""

    def __init__(self, design: Design, files: Sequence[Path]) -> None:
        self._design, self._files = design, files
        self.notes: dict[str, None] = {}  # in order, each once; complete when the trials have run
        for file in files:
            next(self._chunks(file))  # refuses a bad file before the long work starts

    def trials(self) -> Iterator[Trial]:
        design = self._design
        for file in self._files:
            yield Trial(str(file), self._chunks(file))
            if design.wearer and design.paths:
                certificate = design.wearer.certificate
                worst = min(
                    design.paths, key=lambda p: certificate.margin_against(certificate.bound.measured[p.name])
                )
                yield Trial(f"{file} with the path {worst.name!r}", self._chunks(file), worst.taps)

    def _chunks(self, file: Path) -> Iterator[Samples]:
        device = self._design.device
        with AudioReader(file, device.sample_rate_hz) as reader:
            for chunk in reader.chunks(chunk_samples(self._design)):
                yield whole_blocks(chunk, device.block_samples)
            self.notes |= dict.fromkeys(reader.notes)

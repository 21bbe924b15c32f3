"""Verifies the recogniser: each build of the C against the model, and the model against the reference."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from stapes.generator.arrays import Samples
from stapes.generator.design.chain import Design
from stapes.generator.design.regression import OPINION_FRAMES
from stapes.generator.errors import InputError, StapesError
from stapes.targets import all_targets

from ..engines.listener import CompiledListener, start_compiled
from ..engines.program import Measurement
from ..fixed.frontend import clip_features
from ..fixed.recogniser import FixedListener, Status
from ..listener import NO_WORD, Word
from ..signals import speech_noise, to_samples
from ..spoken import Take, recorded_takes, synthetic_takes
from . import Check
from .recognition_accuracy import ShadowedListener
from .recognition_script import Exact, Step, damaged, exercises, lessons

_SYNTHETIC_WORDS = 30


@dataclass(frozen=True)
class RecognitionCosts:
    """Of polling, for a second of sound that is all decoded and learned from."""

    instructions_per_second: int
    cycles_per_second: int
    stack_bytes: int
    worst_poll_cycles: int


@dataclass
class RecognitionResult:
    checks: list[Check] = field(default_factory=list)
    faulty: set[str] = field(default_factory=set)  # targets
    costs: dict[str, RecognitionCosts] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    not_checked: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Outcome:
    """What the model made of a step."""

    step: Step
    tapped: Samples
    words: list[Word]
    parts: dict[str, Any]


def verify_recognition(
    design: Design,
    folders: Mapping[str, Path],
    words: Path | None = None,
    compiler: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> RecognitionResult:
    assert design.recogniser
    recogniser, result = design.recogniser, RecognitionResult()
    if words:
        speakers, listed = recorded_takes(recogniser, words)
        if (used := sum(map(len, speakers))) < listed:
            result.not_checked.append(f"{listed - used:,} of the {listed:,} clips of {words}.")
    else:
        count = max(_SYNTHETIC_WORDS, len(recogniser.labels), recogniser.settings.block_words + 1)
        speakers = [synthetic_takes(recogniser, count)]
        result.not_checked.append(
            "How well real speech is recognised: the words were synthetic. See --words."
        )

    progress("Running the recogniser's model and reference")
    model = ShadowedListener(design)
    outcomes = [_outcome(step, model) for step in [*lessons(speakers), *exercises(design, speakers[0])]]
    for name, folder in folders.items():
        for sanitized in (False, True):
            core, tool = (all_targets()["portable"], None) if sanitized else (all_targets()[name], compiler)
            progress(f"Running the recogniser on {core.name if core.emulated else 'the host'}")
            try:
                with start_compiled(folder, design, core, tool, sanitized) as listener:
                    fault, detail = False, _replay(listener, outcomes)
                    if core.emulated:
                        result.costs[name] = count_costs(listener, speakers[0])
            except InputError:
                raise
            except StapesError as error:
                fault, detail = True, str(error)
                result.faulty.add(name)
            place = name + " on the host, under UBSan" * sanitized
            result.checks.append(Check(f"Recogniser's C equals the model: {place}", not fault, detail))
    result.checks += model.errors.checks()
    result.facts = {
        "labels": list(recogniser.labels),
        "words": str(words) if words else "synthetic",
        "speakers": list(_answers(design, speakers, iter(outcomes))),
        "costs": {name: vars(costs) for name, costs in result.costs.items()},
    }
    return result


def count_costs(listener: CompiledListener, takes: Sequence[Take], least_words: int = 5) -> RecognitionCosts:
    """Counted over whole blocks of words, once as many again have been learned."""
    block = listener.recogniser.settings.block_words
    count = least_words + -least_words % block
    sounds = [take.sound for take in islice(cycle(takes), 2 * count)]
    listener.init()
    listener.reject(False)
    for sound in sounds[:count]:
        listener.hear_clip(sound)
    polls: list[Measurement] = []
    listener.polls = polls
    for sound in sounds[count:]:
        listener.hear_clip(sound)
    # The longest poll may be a rejected sound's, which `regression` searches twice.
    doubted: list[Measurement] = []
    rate_hz = listener.design.device.sample_rate_hz
    noise = speech_noise((OPINION_FRAMES - 1) / 100, rate_hz)
    listener.reject(True)
    listener.polls = doubted
    listener.hear_clip(to_samples(1000 * noise / noise.std()))
    listener.polls = None
    seconds = sum(map(len, sounds[count:])) / rate_hz
    if not polls:
        raise InputError("--words: the clips are shorter than a block of samples")
    return RecognitionCosts(
        round(sum(int(poll.instructions.sum()) for poll in polls) / seconds),
        round(sum(int(poll.cycles.sum()) for poll in polls) / seconds),
        max(poll.stack_bytes for poll in polls + doubted),
        int(np.concatenate([poll.cycles for poll in polls + doubted]).max()),
    )


def _outcome(step: Step, model: ShadowedListener) -> _Outcome:
    model.errors.during, model.tapped = step.name, [np.zeros(0, np.int16)]
    words = step.act(model)
    hop = model.recogniser.frontend.hop_samples
    tapped = np.concatenate(model.tapped)[: 1000 * hop]
    tapped = tapped[: len(tapped) - len(tapped) % hop]
    model.features(tapped)
    return _Outcome(step, tapped, words, _parts(model, words))


def _parts(listener: Exact, words: list[Word]) -> dict[str, Any]:
    """What must be equal after a step, in the order of computing."""
    return {
        "overruns": [listener.overruns],
        "boundaries": [listener.floor, len(words), *(n for w in words for n in (w.end_sample, w.frames))],
        "scores": [score for word in words for score in word.scores],
        "decisions": [n for word in words for n in (word.nearest, word.confidence, word.index)],
        "adapted parameters": np.frombuffer(listener.save_adaptation(), "<i4"),
        "adapted Gaussians": listener.gaussians,
    }


def _replay(listener: CompiledListener, outcomes: Sequence[_Outcome]) -> str:
    """Raises the first difference; else says what was compared."""
    if listener.labels != listener.recogniser.labels:
        raise StapesError(f"the labels differ: the C has {listener.labels}")
    frames = 0
    for outcome in outcomes:
        name, expected = outcome.step.name, clip_features(listener.recogniser.frontend, outcome.tapped)
        frames += len(expected)
        try:
            _compare("features", listener.features(outcome.tapped), expected)
            for part, values in _parts(listener, outcome.step.act(listener)).items():
                _compare(part, values, outcome.parts[part])
        except StapesError as error:
            raise StapesError(f"{name}: {error}") from None
    refused, words = _refusals(listener), sum(len(outcome.words) for outcome in outcomes)
    return (
        f"{frames:,} frames; the boundaries, scores, decisions and adapted parameters of {words} utterances; "
        f"a state restored, and {refused} damaged ones refused"
    )


def _compare(part: str, c: Any, model: Any) -> None:
    c, model = np.ravel(c), np.ravel(model)
    if (at := next(iter(np.flatnonzero(c[: len(model)] != model[: len(c)])), None)) is not None:
        raise StapesError(f"the {part} first differ in value {at}: the C has {c[at]}, the model {model[at]}")
    if len(c) != len(model):
        raise StapesError(f"the {part} differ: the C has {len(c)} values, the model {len(model)}")


def _refusals(listener: CompiledListener) -> int:
    """Each state is damaged from a fresh one, so that taking any of it would show."""
    model, before = FixedListener(listener.design), listener.save_adaptation()
    states = list(damaged(model.save_adaptation()))
    for name, data in states:
        status, expected = listener.restore_adaptation(data), model.restore_adaptation(data)
        if status != expected or status == Status.OK:
            raise StapesError(f"a saved state {name}: the C says {status.name}, the model {expected.name}")
    if listener.save_adaptation() != before:
        raise StapesError("a saved state that was refused changed the adapted parameters")
    return len(states)


def _answers(
    design: Design, speakers: Sequence[Sequence[Take]], outcomes: Iterator[_Outcome]
) -> Iterator[dict[str, list[int]]]:
    """For each speaker, in the order heard: the words said, and the choices with and without adaptation."""
    frozen = FixedListener(design)
    for takes in speakers:
        frozen.init()
        frozen.freeze(True)
        unadapted = (frozen.hear_clip(take.sound) for take in takes)
        yield {
            "said": [take.word for take in takes],
            "recognised": [o.words[0].nearest if o.words else NO_WORD for o in islice(outcomes, len(takes))],
            "unadapted": [word.nearest if word else NO_WORD for word in unadapted],
        }

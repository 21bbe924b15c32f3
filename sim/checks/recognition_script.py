"""What verification does to a recogniser, step by step. Every engine is put through the same steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from stapes.generator.arrays import Samples
from stapes.generator.design.chain import Design

from ..engines.listener import CompiledListener
from ..fixed.recogniser import FixedListener, with_checksum
from ..listener import Mode, Word
from ..signals import adversarial, to_samples, whole_blocks
from ..spoken import Take

Exact = FixedListener | CompiledListener


@dataclass(frozen=True)
class Step:
    name: str
    act: Callable[[Exact], list[Word]]


def lessons(speakers: Sequence[Sequence[Take]]) -> Iterator[Step]:
    """A step for each take: a forced choice, which is then learned from."""

    def teach(sound: Samples, first: bool, listener: Exact) -> list[Word]:
        if first:
            listener.init()
            listener.reject(False)
        return _clip(sound, listener)

    for s, takes in enumerate(speakers, 1):
        for n, take in enumerate(takes, 1):
            yield Step(f"word {n} of speaker {s}", partial(teach, take.sound, n == 1))


def exercises(design: Design, takes: Sequence[Take]) -> Iterator[Step]:
    """The rest of the API, and sounds that are no words. These follow the lessons."""
    assert design.recogniser
    rate, block = design.device.sample_rate_hz, design.device.block_samples
    words = [take.sound[: 2 * rate] for take in [*takes] * 4][:4]
    noise = np.random.default_rng(5).standard_normal(rate) * max(words[0].std() / 50, 1)
    pause, extremes = to_samples(noise[: rate * 6 // 10]), adversarial(design)

    def stream(parts: Sequence[Samples], stalled: bool = False) -> Callable[[Exact], list[Word]]:
        sound = whole_blocks(np.concatenate(parts), block)
        return lambda listener: listener.hear(sound, stalled)

    def call(method: str, *arguments: object) -> Step:
        return Step(method, lambda listener: getattr(listener, method)(*arguments) or [])

    def held(name: str, sound: Samples) -> Step:
        return Step(name, partial(_clip, sound))

    yield held("adversarial sound, held and learned from", extremes)
    yield held("a long clip with its word at the end", np.concatenate([*[pause] * 4, words[0]]))
    yield held("silence", 0 * pause)
    yield held("a clip of 50 ms", words[0][: rate // 20])
    yield from [call("reject", True), call("listen", Mode.FIND_WORDS)]
    for n, word in enumerate(words, 1):  # each louder, so that the floor must follow
        background = to_samples(np.resize(noise, len(word) + 2 * len(pause)) * n)
        yield Step(f"word {n} of a stream", stream([to_samples(np.pad(word, len(pause)) * 1.0 + background)]))
    yield Step("an overrun", stream([pause, words[0][: len(words[0]) // 2]], stalled=True))
    yield Step("the word that an overrun cut", stream([words[0][len(words[0]) // 2 :], pause]))
    yield Step("the word after an overrun", stream([words[1], pause]))
    yield Step("adversarial sound in a stream", stream([extremes, pause]))
    yield call("listen", Mode.KEY_DOWN)
    yield Step("an overrun with the key down", stream([words[2], pause], stalled=True))
    yield from [call("listen", Mode.KEY_UP), Step("the key's release after an overrun", stream([pause]))]
    yield from [call("reject", False), call("freeze", True), held("a word while frozen", words[3])]
    yield from [call("enrol", len(design.recogniser.labels) - 1), held("an enrolled word", words[0])]
    yield from [held("the word after that", words[1]), Step("a reset and a restore", _reset_and_restore)]
    yield from [call("freeze", False), held("a word after the restore", words[2])]
    yield from [call("reset_adaptation"), held("a word after a reset", words[3])]


def damaged(saved: bytes) -> Iterator[tuple[str, bytes]]:
    """Saved states that must be refused."""
    for size in (0, 1, 19, len(saved) // 2, len(saved) - 4, len(saved) - 1):
        yield f"cut to {size} bytes", saved[:size]
    yield "with a byte too many", saved + b"\0"
    for at in sorted({0, 4, 8, 12, 16, len(saved) // 2, len(saved) - 1}):
        flipped = saved[:at] + bytes([saved[at] ^ 1 << at % 8]) + saved[at + 1 :]
        yield f"with a bit of byte {at} flipped", flipped
        if at == 8:
            yield "of another model", with_checksum(flipped[:-4])
    if len(saved) > 20:
        yield "with a value out of range", with_checksum(saved[:-8] + b"\0\0\0\x80")


def _clip(sound: Samples, listener: Exact) -> list[Word]:
    word = listener.hear_clip(sound)
    return [word] if word else []


def _reset_and_restore(listener: Exact) -> list[Word]:
    saved = listener.save_adaptation()
    listener.reset_adaptation()
    listener.restore_adaptation(saved)
    return []

"""The acoustic loop: the microphone hears the sound plus what a path returns of the device's output."""

from typing import Any

import numpy as np

from stapes.generator.arrays import Floats

from .jit import jit_with


class Air:
    """A feedback path, and what was played into it lately. The path is silent for at least one block."""

    def __init__(self, path: Floats) -> None:
        self._played = np.zeros(0)
        self.change(path)

    def change(self, path: Floats) -> None:
        """At once. A longer path than before finds silence where the old one had forgotten."""
        self._memory = len(path)
        self._reversed_path = np.trim_zeros(path, "f")[::-1].copy()
        self._played = np.pad(self._played, (len(path), 0))[len(self._played) :]

    def run(self, circuit: Any, device: Any, sound: Any, heard: Any, out: Any, trace: Any) -> Floats:
        """Carry whole blocks of `sound` through `circuit`, a form of `circulate`; return what was played."""
        played = np.concatenate([self._played, np.zeros(len(sound))])
        circuit(device, self._reversed_path, played, sound, heard, out, trace)
        self._played = played[len(sound) :]
        return played[self._memory :]


@jit_with(_nrt=False, fastmath={"reassoc", "contract"})
def _listen(reversed_path: Floats, played: Floats, sound: Any, heard: Any, whole: bool) -> None:
    for n in range(len(sound)):
        past, feedback = played[n + 1 :], 0.0
        for k in range(len(reversed_path)):
            feedback += reversed_path[k] * past[k]
        level = sound[n] + (np.floor(feedback + 0.5) if whole else feedback)
        heard[n] = min(max(level, -32768.0), 32767.0)


def circulate(
    step: Any,
    whole: bool,
    device: Any,
    reversed_path: Floats,
    played: Floats,
    sound: Any,
    heard: Any,
    out: Any,
    trace: Any,
) -> None:
    """Runs as Python for the reference, and compiled for the model, which hears `whole` numbers."""
    block, memory = len(out), len(played) - len(sound)
    for i in range(len(sound) // block):
        start, end = i * block, (i + 1) * block
        _listen(reversed_path, played[start:], sound[start:end], heard[start:end], whole)
        step(device, heard[start:end], out, trace[i])
        for n in range(block):
            played[memory + start + n] = out[n]

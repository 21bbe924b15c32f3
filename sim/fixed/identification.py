"""The adaptive canceller on a bench: it is given what is played, and no loop is closed."""

from typing import Any

import numpy as np

from stapes.generator.arrays import Ints, Samples
from stapes.generator.design.chain import Design

from ..jit import jit
from ..probes import Probes
from . import canceller, guard, shadow


def identify(design: Design, played: Samples, heard: Samples) -> Ints:
    """What the canceller leaves of `heard`. Both are whole blocks."""
    stages, probes = design.stages, Probes()
    assert stages.canceller and stages.shadow and stages.guard
    cancelling = canceller.create(stages.canceller, design.device.block_samples, probes)
    guarding, shadowing = guard.create(stages.guard, probes), shadow.create(stages.shadow, probes)
    blocks = np.array([played, heard], np.int32).reshape(2, -1, design.device.block_samples)
    _run(cancelling, guarding, shadowing, blocks[0], blocks[1])
    return blocks[1].ravel()


@jit
def _run(cancelling: Any, guarding: Any, shadowing: Any, played: Ints, heard: Ints) -> None:
    for i in range(len(played)):
        canceller.process(cancelling, heard[i])
        shadow.listen(shadowing, guarding, cancelling)
        canceller.feed(cancelling, played[i])
        if guard.listen(guarding, cancelling.out, played[i]):
            guard.tick(guarding, 1 << 30, False, 0, shadowing.now[0].hinted != 0)
        for n in range(heard.shape[1]):
            heard[i, n] = cancelling.out[n]

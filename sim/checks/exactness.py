"""The C against the fixed-point model: equal at every probe after every block."""

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.errors import StapesError

from ..engines.firmware import Firmware
from ..fixed.chain import Passage
from ..probes import Probes


def replay(firmware: Firmware, passage: Passage, probes: Probes, start: int) -> None:
    """Play the firmware what the model heard from sample `start` on. Equal output proves an equal loop."""
    theirs = firmware.process(passage.heard)
    if not np.array_equal(theirs, passage.trace):
        raise StapesError(_first_mismatch(passage.trace, theirs, probes, start))


def _first_mismatch(model: Ints, c: Ints, probes: Probes, start: int) -> str:
    row, column = np.argwhere(model != c)[0]
    probe = next(probe for probe in probes.all if column < probe.columns.stop)
    index, sample = column - probe.columns.start, start + row * probes.all[-1].size
    if probe.member in ("", "out"):
        place = f"at sample {sample + index}"
    else:
        place = f"in {probe.member}{'' if probe.scalar else f'[{index}]'}, in the block from sample {sample}"
    return (
        f"the {probe.stage} first differs {place}: the C has {c[row, column]}, the model {model[row, column]}"
    )

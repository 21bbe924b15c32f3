"""Sound through a design, on any engine."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.chain import Design
from stapes.generator.errors import InputError

from .checks.exactness import replay, replay_event
from .engines.choice import emitted
from .engines.firmware import Firmware, start_firmware
from .events import Control, NewPath
from .fixed.chain import FixedModel
from .reference.chain import ReferenceModel
from .signals import whole_blocks


@dataclass(frozen=True)
class Running:
    """The model closes the loop. Compiled C hears what the model heard, and must answer the same."""

    design: Design
    model: FixedModel
    firmware: Firmware | None = None

    def process(self, sound: Samples) -> Samples:
        """Sound that is not whole blocks is followed by a little silence."""
        blocks = whole_blocks(sound, self.design.device.block_samples)
        passage = self.model.process(blocks, traced=bool(self.firmware))
        if self.firmware:
            replay(self.firmware, passage, self.model.probes)
        return passage.out[: len(sound)]

    def control(self, event: Control | NewPath) -> None:
        status = self.model.control(event)
        if self.firmware:
            replay_event(self.firmware, event, status)


@contextmanager
def start(design: Design, engine: str = "fixed", path: Floats | None = None) -> Iterator[Running]:
    """`engine` is `fixed`, `host` or a core."""
    model = FixedModel(design, path)
    if engine == "fixed":
        yield Running(design, model)
        return
    with (
        emitted(design, engine) as (folder, target),
        start_firmware(folder, design, model.probes, target) as firmware,
    ):
        firmware.reset()
        yield Running(design, model, firmware)


def simulate(
    design: Design, chunks: Iterable[Samples], engine: str = "fixed", path: int | None = None
) -> Iterator[Samples | Floats]:
    """The output for each chunk; all but the last must be whole blocks. The reference's is not rounded.

    `path` closes the loop through the design's path of that number, from 1.
    """
    if path is not None and not 1 <= path <= len(design.paths):
        raise InputError(f"--path: there is no path {path}; the spec has {len(design.paths)}, counted from 1")
    taps = None if path is None else design.paths[path - 1].taps
    if engine == "reference":
        model, block = ReferenceModel(design, taps), design.device.block_samples
        yield from (model.process(whole_blocks(chunk, block))[: len(chunk)] for chunk in chunks)
        return
    with start(design, engine, taps) as running:
        yield from map(running.process, chunks)

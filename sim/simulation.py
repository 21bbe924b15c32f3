"""Sound through a design, on any engine."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.chain import Design
from stapes.generator.emit import emit
from stapes.generator.errors import InputError
from stapes.generator.output import write_folder
from stapes.targets import all_targets

from .checks.exactness import replay
from .engines.firmware import start_firmware
from .fixed.chain import FixedModel
from .reference.chain import ReferenceModel
from .signals import whole_blocks


def simulate(
    design: Design, chunks: Iterable[Samples], engine: str = "fixed", path: int | None = None
) -> Iterator[Samples | Floats]:
    """The output for each chunk; all but the last must be whole blocks. The reference's is not rounded.

    `path` closes the loop through the design's path of that number, from 1.
    """
    engines = ["reference", "fixed", "host", *all_targets()]
    if engine not in engines:
        raise InputError(f"--engine: there is no engine {engine!r}; choose from {', '.join(engines)}")
    if path is not None and not 1 <= path <= len(design.paths):
        raise InputError(f"--path: there is no path {path}; the spec has {len(design.paths)}, counted from 1")
    taps = None if path is None else design.paths[path - 1].taps
    if engine == "reference":
        model, block = ReferenceModel(design, taps), design.device.block_samples
        return (model.process(whole_blocks(chunk, block))[: len(chunk)] for chunk in chunks)
    return _integers(design, chunks, engine, taps)


def _integers(
    design: Design, chunks: Iterable[Samples], engine: str, path: Floats | None
) -> Iterator[Samples]:
    """The model closes the loop. Compiled C hears what the model heard, and must answer the same."""
    model, firmware = FixedModel(design, path), None
    with ExitStack() as stack:
        if engine != "fixed":
            target = all_targets()["portable" if engine == "host" else engine]
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stapes-")))
            write_folder(folder, emit(design, target))
            firmware = stack.enter_context(start_firmware(folder, design, model.probes, target))
            firmware.reset()
        for chunk in chunks:
            passage = model.process(whole_blocks(chunk, design.device.block_samples), traced=bool(firmware))
            if firmware:
                replay(firmware, passage, model.probes)
            yield passage.out[: len(chunk)]

"""The recogniser's C, compiled as it is and running on the host or on a core."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

import numpy as np

from stapes.generator.arrays import Ints, Samples
from stapes.generator.design.chain import Design
from stapes.generator.design.frontend import FRAME_VALUES
from stapes.generator.errors import StapesError
from stapes.generator.render import render
from stapes.targets import Target

from ..fixed.chain import FixedModel
from ..fixed.recogniser import FixedListener, Status
from ..listener import Listener, Mode, Word
from ..reference.recogniser import ReferenceListener
from .choice import emitted
from .firmware import reply_words
from .program import MESSAGE_BYTES, EmulatedProgram, Measurement, Program, build_program

_Command = IntEnum(
    "_Command",
    "INIT HEAR FEATURES LISTEN REJECT FREEZE ENROL RESET SAVE RESTORE GAUSSIANS LABELS COUNTERS",
    start=0,
)


class CompiledListener(Listener):
    def __init__(self, design: Design, program: Program) -> None:
        super().__init__(design)
        self.program = program
        self.polls: list[Measurement] | None = None  # on a core, a list here collects the cost of polling
        self.init()

    def init(self) -> None:
        self._loop = FixedModel(self.design) if self.design.stages.canceller else None
        self.state_bytes = int(self._call(_Command.INIT)[0])

    def hear(self, sound: Samples, stalled: bool = False) -> list[Word]:
        block, hop = self.design.device.block_samples, self.recogniser.frontend.hop_samples
        heard = self._loop.process(sound).heard if self._loop else sound
        period, step = 0 if stalled else -(-hop // block), MESSAGE_BYTES // 2 // block * block
        replies = [
            self._call(_Command.HEAR, period, heard[start : start + step].astype("<i2").tobytes())
            for start in range(0, len(heard), step)
        ]
        rows = np.concatenate(replies).reshape(-1, 5 + len(self.recogniser.labels)).tolist()
        return [
            Word(end % 2**32, frames, tuple(scores), nearest, index, confidence)
            for end, frames, nearest, index, confidence, *scores in rows
        ]

    def features(self, clip: Samples) -> Ints:
        """From a fresh front end, for a clip of up to 10 s."""
        return self._call(_Command.FEATURES, 0, clip.astype("<i2").tobytes()).reshape(-1, FRAME_VALUES)

    def listen(self, mode: Mode) -> None:
        self._call(_Command.LISTEN, mode)

    def reject(self, on: bool) -> None:
        self._call(_Command.REJECT, on)

    def freeze(self, on: bool) -> None:
        self._call(_Command.FREEZE, on)

    def enrol(self, index: int) -> None:
        if self._call(_Command.ENROL, index)[0]:
            raise StapesError(f"the firmware has no word {index} to enrol")

    def reset_adaptation(self) -> None:
        self._call(_Command.RESET)

    def save_adaptation(self) -> bytes:
        return self._call(_Command.SAVE).tobytes()

    def restore_adaptation(self, data: bytes) -> Status:
        return Status(self._call(_Command.RESTORE, 0, b"\0" + data)[0])

    @property
    def gaussians(self) -> Ints:
        return self._call(_Command.GAUSSIANS)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(bytes(self._call(_Command.LABELS).tolist()).decode(errors="replace").split("\0")[:-1])

    @property
    def overruns(self) -> int:
        return int(self._call(_Command.COUNTERS)[0])

    @property
    def floor(self) -> int:
        return int(self._call(_Command.COUNTERS)[1])

    def _call(self, command: int, argument: int = 0, data: bytes = b"") -> Ints:
        code = (argument << 8 | command) % 2**32
        if command == _Command.HEAR and self.polls is not None:
            assert isinstance(self.program, EmulatedProgram)
            self.polls.append(self.program.measure(f"{self.design.device.name}_poll", code, data))
            return reply_words(self.polls[-1].reply)
        return reply_words(self.program.call(code, data))


@contextmanager
def start_compiled(
    folder: Path, design: Design, target: Target, compiler: str | None = None, sanitize: bool = False
) -> Iterator[CompiledListener]:
    with tempfile.TemporaryDirectory(prefix="stapes-") as scratch:
        harness, name = Path(scratch, "harness.c"), design.device.name
        values = {"design": design, "commands": _Command.__members__, "p": name, "P": name.upper()}
        harness.write_text(render("templates/recogniser_harness.c.j2", **values))
        sources, include = sorted((folder / "src").glob("*.c")), [folder / "include", folder / "src"]
        with build_program(
            sources,
            [harness],
            include,
            target,
            Path(scratch),
            compiler=compiler,
            sanitize=sanitize,
            level=design.device.compiler_flag,
        ) as program:
            yield CompiledListener(design, program)


@contextmanager
def start_listener(design: Design, engine: str) -> Iterator[Listener]:
    """`engine` is `reference`, `fixed`, `host` or a target."""
    if engine in ("reference", "fixed"):
        yield FixedListener(design) if engine == "fixed" else ReferenceListener(design)
        return
    with emitted(design, engine) as (folder, target), start_compiled(folder, design, target) as listener:
        yield listener

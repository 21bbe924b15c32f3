"""A firmware folder, compiled as it is and running on the host or on a core."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from stapes.generator.arrays import Ints, Samples
from stapes.generator.design.chain import Design
from stapes.generator.errors import StapesError
from stapes.generator.fitting import Status
from stapes.generator.render import render
from stapes.generator.spec import Device
from stapes.targets import Target

from ..events import Control, Refit, Volume
from ..probes import Probes
from .program import MESSAGE_BYTES, EmulatedProgram, Program, build_program

_RESET, _PROCESS, _VOLUME, _TRIM, _REFIT, _SELF_TEST, _PROBE = range(7)


@dataclass(frozen=True)
class Costs:
    """Of processing alone. Cycles are estimates, with no wait states."""

    instructions_per_second: int
    cycles_per_second: int
    worst_block_instructions: int
    worst_block_cycles: int
    flash_bytes: int
    state_bytes: int
    stack_bytes: int
    lowest_clock_hz: int  # at which the worst block meets its deadline, and the mean load fits
    stage_cycles_per_second: dict[str, int]

    @property
    def ram_bytes(self) -> int:
        return self.state_bytes + self.stack_bytes


class Firmware:
    def __init__(self, program: Program, device: Device, probes: Probes) -> None:
        self._program, self._device, self._probes = program, device, probes

    def reset(self) -> int:
        """Initialise a poisoned state, and return its size in bytes."""
        return int(reply_words(self._program.call(_RESET))[0])

    def process(self, heard: Samples) -> tuple[Ints, Ints]:
        """Carry on with whole blocks. Return the trace, and the hopwise probes' values end to end."""
        width, traces, hops = len(self._probes.block.values), [], []
        for message in self._messages(heard):
            words = reply_words(self._program.call(_PROCESS, message))
            size = len(message) // 2 // self._device.block_samples * width
            traces.append(words[:size])
            hops.append(words[size:])
        return np.concatenate(traces).reshape(-1, width), np.concatenate(hops)

    def control(self, event: Control) -> Status:
        if isinstance(event, Refit):
            reply = self._program.call(_REFIT, b"\0" + event.fitting)
        else:
            levels = np.array(astuple(event), "<i4").tobytes()
            reply = self._program.call(_VOLUME if isinstance(event, Volume) else _TRIM, levels)
        return Status(reply_words(reply)[0])

    def self_test(self) -> Status:
        return Status(reply_words(self._program.call(_SELF_TEST))[0])

    def probe(self) -> Samples:
        """[2, samples]: what the probe plays and what it records of that, up to the block after its end."""
        return reply_words(self._program.call(_PROBE)).view("<i2").reshape(-1, 2).T

    def costs(self, typical: Samples, extreme: Samples, functions: Mapping[str, Sequence[str]]) -> Costs:
        """The mean is taken on the typical input; the worst block and the stack on both.

        `functions` are those that a block calls, by stage.
        """
        program, name = self._program, f"{self._device.name}_process"
        assert isinstance(program, EmulatedProgram)
        state_bytes = self.reset()
        runs = [
            program.measure(name, _PROCESS, m) for heard in (typical, extreme) for m in self._messages(heard)
        ]
        instructions = np.concatenate([run.instructions for run in runs])
        cycles = np.concatenate([run.cycles for run in runs])
        blocks = len(typical) // self._device.block_samples
        per_second = self._device.sample_rate_hz / len(typical)
        return Costs(
            round(instructions[:blocks].sum() * per_second),
            round(cycles[:blocks].sum() * per_second),
            int(instructions.max()),
            int(cycles.max()),
            program.flash_bytes,
            state_bytes,
            max(run.stack_bytes for run in runs),
            round(cycles.max() * self._device.sample_rate_hz / self._device.block_samples),
            {
                stage: sum(self._cycles_per_second(name, typical) for name in names)
                for stage, names in functions.items()
            },
        )

    def _cycles_per_second(self, function: str, typical: Samples) -> int:
        """On a short stretch, once the start is over."""
        block, rate = self._device.block_samples, self._device.sample_rate_hz
        stretch = typical[: (rate // 16 // block + 1) * block]
        self.reset()
        self.process(stretch)
        return round(self.count(function, stretch)[1] * rate / len(stretch))

    def count(self, function: str, heard: Samples) -> tuple[int, int]:
        """Carry on with whole blocks. Return the instructions and cycles that one function took."""
        assert isinstance(self._program, EmulatedProgram)
        runs = [self._program.count(function, _PROCESS, message) for message in self._messages(heard)]
        return sum(int(run.instructions.sum()) for run in runs), sum(int(run.cycles.sum()) for run in runs)

    def _messages(self, heard: Samples) -> Iterator[bytes]:
        width = len(self._probes.block.values) + len(self._probes.hop.values)
        step = (MESSAGE_BYTES // 4 - 1) // width * self._device.block_samples
        return (heard[start : start + step].astype("<i2").tobytes() for start in range(0, len(heard), step))


@contextmanager
def start_firmware(
    folder: Path,
    design: Design,
    probes: Probes,
    target: Target,
    compiler: str | None = None,
    sanitize: bool = False,
) -> Iterator[Firmware]:
    with tempfile.TemporaryDirectory(prefix="stapes-") as scratch:
        harness = Path(scratch, "harness.c")
        names = {"p": design.device.name, "P": design.device.name.upper()}
        harness.write_text(render("templates/harness.c.j2", design=design, probes=probes, **names))
        sources, include = sorted((folder / "src").glob("*.c")), [folder / "include"]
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
            yield Firmware(program, design.device, probes)


def reply_words(reply: bytes) -> Ints:
    words = np.frombuffer(reply, "<i4")
    if not words[-1]:
        raise StapesError("the firmware wrote outside its state and buffers")
    return words[:-1]

"""The cores. Each is a folder with a `target.toml` and the templates that it overrides."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class CycleModel:
    """Cycles for each kind of instruction, with no wait states. Any other instruction takes one."""

    basis: str  # where the figures come from, for reports
    load: int
    store: int
    indexed_store: int  # to an address made of two registers
    overlap: int  # saved by a load or store that follows a load and does not need it for its address
    divide: int
    taken_branch: int  # added when control leaves the straight line
    call: int = 0  # added again for BL, and for a POP that returns


@dataclass(frozen=True)
class FlatCycleModel:
    """For an emulator that counts instructions but cannot tell their kinds."""

    basis: str
    each_instruction: int


@dataclass(frozen=True)
class Target:
    name: str
    description: str
    guard: str = ""  # preprocessor condition under which the tuned code compiles
    kernels: str = "portable"  # the folder that holds its inner loops
    vector_kernels: str = ""  # a folder whose inner loops come before those
    triple: str = ""  # zig's -target; empty for this machine
    cpu: str = ""  # zig's -mcpu
    gcc_flags: tuple[str, ...] = ()  # select the core in a user's own GCC
    clang_flags: tuple[str, ...] = ()  # and in their own Clang
    isa: str = ""  # "thumb" or "rv32"
    unicorn_cpu: str = ""  # the name of Unicorn's CPU model
    qemu_machine: str = ""  # QEMU's board, for a core that Unicorn lacks
    cycles: CycleModel | FlatCycleModel | None = None

    @property
    def emulated(self) -> bool:
        return bool(self.triple)


@cache
def all_targets() -> dict[str, Target]:
    files = sorted(Path(__file__).parent.glob("*/target.toml"))
    tables = {f.parent.name: tomllib.loads(f.read_text("utf-8")) for f in files}
    return {name: _target(name, tables) for name in tables}


def _target(name: str, tables: dict[str, Any]) -> Target:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in tables[name].items()}
    if "cycles" in fields:
        cycles = dict(fields["cycles"])
        stand_in = tables[cycles.pop("stand_in", name)]["cycles"]
        model = FlatCycleModel if "each_instruction" in cycles else CycleModel
        fields["cycles"] = model(**stand_in | cycles)
    return Target(name, **fields)

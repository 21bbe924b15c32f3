"""The cores. Each is a folder with a `target.toml` and the templates that it overrides."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Target:
    name: str
    description: str
    guard: str = ""  # preprocessor condition under which the tuned code compiles
    kernels: str = "portable"  # the folder that holds its inner loops
    triple: str = ""  # zig's -target; empty for this machine
    cpu: str = ""  # zig's -mcpu

    @property
    def emulated(self) -> bool:
        return bool(self.triple)


@cache
def all_targets() -> dict[str, Target]:
    files = sorted(Path(__file__).parent.glob("*/target.toml"))
    return {f.parent.name: Target(f.parent.name, **tomllib.loads(f.read_text("utf-8"))) for f in files}

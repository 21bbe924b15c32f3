"""Builds the peer, CMSIS-DSP, in every way that might be its fastest.

Its sources come from Arm's `cmsisdsp` source distribution, and stay in build/ with the objects made of
them. It needs arm-none-eabi-gcc with newlib, and for RV32 riscv64-unknown-elf-gcc too.
"""

import hashlib
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stapes.generator.errors import InputError
from stapes.sim.engines.program import EmulatedProgram, build_program
from stapes.sim.engines.toolchain import Toolchain
from stapes.targets import Target

HERE = Path(__file__).resolve().parent
CACHE = HERE.parent / "build" / "cmsis"
REQUIREMENTS = HERE / "requirements.txt"
VERSION = re.findall(r"^cmsisdsp==(\S+)", REQUIREMENTS.read_text("utf-8"), re.MULTILINE)[0]
SOURCES = CACHE / f"cmsisdsp-{VERSION}"
GCC = {"thumb": "arm-none-eabi-gcc", "rv32": "riscv64-unknown-elf-gcc"}

# Each by its name in tables. zig would turn a plain -O3 into -O2.
OPTIMISATIONS = {
    "gcc -O2": "-O2",
    "gcc -O3": "-O3",
    "gcc -O3 -funroll-loops": "-O3 -funroll-loops",
    "clang -O2": "-O2",
    "clang -O3": "-Xclang -O3",
    "clang -O3 -unroll-runtime": "-Xclang -O3 -mllvm -unroll-runtime",
}
# Still RV32IMC, with the F and A extensions off, but unrolled and scheduled as for a real core.
RV32_OPTIMISATIONS = {"clang -O3, tuned for the E76": "-Xclang -O3 -mcpu=sifive_e76-f-a"}


@dataclass(frozen=True)
class Build:
    target: Target
    name: str
    options: str
    unroll: bool

    def __str__(self) -> str:
        return self.name + ", LOOPUNROLL" * self.unroll

    def start(self, files: Sequence[str], harness: Path, workdir: Path) -> EmulatedProgram:
        """Link a harness with files of the peer, named from its Source folder, and start the program."""
        toolchain = Toolchain(self.target, gcc(self.target.isa) if self.name.startswith("gcc") else None)
        flags = self._flags()
        objects = [_cached_object(toolchain, _sources() / "Source" / file, flags) for file in files]
        # newlib's tuned memcpy and memset, on the cores that have them.
        if libc := Toolchain(self.target, gcc(self.target.isa)).library("libc.a"):
            objects.append(libc)
        program = build_program(
            [], [harness, *objects], [], self.target, workdir, compiler=toolchain.compiler, flags=flags
        )
        assert isinstance(program, EmulatedProgram)
        return program

    def _flags(self) -> list[str]:
        include = [_sources() / "Include", _sources() / "PrivateInclude", HERE]
        return [
            *self.options.split(),
            *hosted(),
            *(f"-I{folder}" for folder in include),
            *(["-DARM_MATH_LOOPUNROLL"] if self.unroll else []),
        ]


def builds(target: Target) -> list[Build]:
    choices = OPTIMISATIONS | (RV32_OPTIMISATIONS if target.isa == "rv32" else {})
    return [Build(target, *choice, unroll) for choice in choices.items() for unroll in (True, False)]


def hosted() -> list[str]:
    """Flags for a peer. Freestanding, each pair of samples that it reads would be a call to memcpy."""
    return ["-std=gnu11", "-fhosted", "-fbuiltin", "-idirafter", str(_newlib_headers())]


def _cached_object(toolchain: Toolchain, source: Path, flags: Sequence[str]) -> Path:
    recipe = (
        toolchain.command(),
        toolchain.version(),
        source,
        flags,
        (HERE / "cmsis_compiler.h").read_bytes(),
    )
    cached = CACHE / f"{source.stem}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}.o"
    if not cached.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            toolchain.compile(source, Path(scratch, cached.name), flags).replace(cached)
    return cached


def _sources() -> Path:
    if not SOURCES.exists():
        print(f"Fetching CMSIS-DSP's sources into {CACHE}", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "cmsisdsp"]
            subprocess.run([*pip, "-r", str(REQUIREMENTS), "-d", scratch], check=True, stdout=sys.stderr)
            with tarfile.open(Path(scratch, f"{SOURCES.name}.tar.gz")) as archive:
                archive.extractall(scratch, filter="data")
            Path(scratch, SOURCES.name).replace(SOURCES)
    return SOURCES


def gcc(isa: str) -> str:
    if not shutil.which(GCC[isa]):
        raise InputError(f"{GCC[isa]} is missing, and without it the peer's best build may be missed")
    return GCC[isa]


@cache
def _newlib_headers() -> Path:
    """They serve every core and compiler, since the peer takes only declarations from them."""
    command = [gcc("thumb"), "-E", "-xc", "-"]
    output = subprocess.run(command, input="#include <newlib.h>", capture_output=True, text=True).stdout
    if not (found := re.search(r'"(.+)newlib\.h"', output)):
        raise InputError(f"{GCC['thumb']} has no newlib, whose headers the peer needs")
    return Path(found[1])

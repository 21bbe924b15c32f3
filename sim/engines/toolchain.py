"""Compiles and links C for a target, with zig's Clang or a user's own compiler."""

import importlib.util
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stapes.generator.errors import InputError, StapesError
from stapes.targets import Target

WARNINGS = ("-Wall", "-Wextra", "-Wconversion", "-Werror")
_SANITIZE = ("-g", "-fsanitize=undefined", "-fno-sanitize-recover=all")
_CORE = ("-g0", "-fomit-frame-pointer", "-fno-unwind-tables", "-ffunction-sections", "-fdata-sections")
_TIMEOUT_S = 600  # zig builds its runtime libraries the first time that it links for a target


@dataclass(frozen=True)
class Toolchain:
    target: Target
    compiler: str | None = None  # a name on the PATH, or a path; None for zig
    sanitize: bool = False
    level: str = "-O2"

    def compile(self, source: Path, output: Path, flags: Sequence[str] = ()) -> Path:
        """Compile as C99, unless `flags` says otherwise."""
        command = [*self.command(), "-std=c99", self.level, *flags, "-c", str(source.absolute())]
        _run([*command, "-o", output.absolute()], f"{self.target.name}: {source.name} does not compile")
        return output

    def link(self, objects: Sequence[Path], output: Path, roots: Sequence[str] = ()) -> Path:
        """Link an executable. On a core it holds only what the symbols in `roots` need."""
        command: list[str | Path] = [path.absolute() for path in objects]
        if self.target.emulated:
            # Whoever compiled, zig links: it supplies the memcpy that a harness may need, with no C library.
            command = [*Toolchain(self.target).command(), *command, *self._runtime()]
            command += ["-T", Path(__file__).with_name("core.ld"), f"-Wl,-e,{roots[0]}"]
            command += [f"-Wl,-u,{root}" for root in roots]
        else:
            command = [*self.command(), *command]
        _run([*command, "-O2", "-o", output.absolute()], f"{self.target.name}: the program does not link")
        return output

    def check(self, workdir: Path) -> None:
        """A user's compiler that cannot build for the target is bad input, not a fault of the firmware."""
        (workdir / "empty.c").write_text("#include <stdint.h>\nint32_t x;\n")
        try:
            self.compile(workdir / "empty.c", workdir / "empty.o")
        except StapesError as error:
            raise InputError(
                f"--compiler: {self.compiler} cannot build for {self.target.name}: {error}"
            ) from None

    def version(self) -> str:
        return _version(self.compiler)

    def library(self, name: str) -> Path | None:
        """The archive of this name that a user's own compiler has for the target, if any."""
        if self.compiler is None:
            return None
        path = Path(_run([*self.command(), f"-print-file-name={name}"], f"cannot look for {name}").strip())
        return path if path.is_absolute() else None

    def _runtime(self) -> list[Path]:
        libgcc = self.library("libgcc.a")
        return [libgcc] if libgcc else []

    def command(self) -> list[str]:
        """The compiler, with the flags that select the target."""
        target, command = self.target, _executable(self.compiler)
        if not target.emulated:
            return [*command, *(_SANITIZE if self.sanitize else ())]
        if self.compiler is None:
            # zig implies -ffreestanding, which would hide the libc calls that a user's build makes.
            return [*command, "-target", target.triple, f"-mcpu={target.cpu}", "-fhosted", *_CORE]
        return [*command, *(target.clang_flags if "clang" in self.version() else target.gcc_flags), *_CORE]


def _executable(compiler: str | None) -> list[str]:
    if compiler is not None:
        return [compiler]
    # The binary itself: `python -m ziglang` would start an interpreter for every file.
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise StapesError("no C compiler: install one with `pip install ziglang`")
    return [os.fspath(Path(package.origin).with_name("zig")), "cc"]


@cache
def _version(compiler: str | None) -> str:
    return _run([*_executable(compiler), "--version"], f"{compiler} is not GCC or Clang").partition("\n")[0]


def _run(command: Sequence[str | Path], failure: str) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_TIMEOUT_S
        )
    except OSError as error:
        raise InputError(f"cannot run the compiler {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise StapesError(f"{failure}: the compiler gave no answer in {_TIMEOUT_S} s") from None
    if done.returncode:
        raise StapesError(f"{failure}:\n{done.stderr.strip()}")
    return done.stdout

"""Builds a C program for any target, and starts it. The program defines one entry point:

    size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out);

It returns the number of bytes that it wrote to `out`. Both buffers are 8-aligned and MESSAGE_BYTES long.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stapes.generator.errors import InputError, StapesError
from stapes.targets import Target

from . import qemu
from .availability import missing_emulator
from .base import ENTRY, MESSAGE_BYTES, Program
from .elf import Elf
from .emulated import EmulatedProgram, Measurement
from .emulator import UnicornProgram
from .host import MAIN, HostProgram
from .toolchain import WARNINGS, Toolchain

__all__ = ["MESSAGE_BYTES", "EmulatedProgram", "Measurement", "Program", "build_program"]

_GUARD = """\
#if !({guard})
#error "the tuned kernels are off: this compiler and these flags do not select {name}"
#endif
"""


def build_program(
    sources: Sequence[Path],
    harness: Sequence[Path],
    include: Sequence[Path],
    target: Target,
    workdir: Path,
    *,
    compiler: str | None = None,
    sanitize: bool = False,
    level: str = "-O2",
    flags: Sequence[str] = (),
) -> Program:
    """Compile each file on its own, link them in `workdir` and start the result.

    `sources` are the product: they must compile without a warning and, on a core, need no C library.
    `harness` is what drives them, and may include objects and archives. `flags` come last, for both.
    """
    if sanitize and target.emulated:
        raise InputError(f"the sanitizer runs on this machine only, not on {target.name}")
    if missing := missing_emulator(target):
        raise StapesError(f"{target.name}: {missing}")
    workdir = workdir.absolute()
    workdir.mkdir(parents=True, exist_ok=True)
    toolchain = Toolchain(target, compiler, sanitize, level)
    if compiler:
        toolchain.check(workdir)
    shared = [*(f"-I{folder.absolute()}" for folder in include), *flags]
    if target.emulated and target.guard:
        guard = workdir / "guard.h"
        guard.write_text(_GUARD.format(guard=target.guard, name=target.name), "utf-8")
        shared += ["-include", str(guard)]
    jobs = [(path, [*WARNINGS, *shared]) for path in sources] + [(path, shared) for path in harness]
    if not target.emulated:
        jobs.append((MAIN, [f"-DMESSAGE_BYTES={MESSAGE_BYTES}"]))

    def make_object(index: int) -> Path:
        path, options = jobs[index]
        if path.suffix in (".o", ".a"):
            return path
        return toolchain.compile(path, workdir / f"{index}-{path.stem}.o", options)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(make_object, range(len(jobs))))
        if not target.emulated:
            return HostProgram(toolchain.link(objects, workdir / "program.exe"))
        flash_bytes = pool.submit(_product_bytes, toolchain, sources, objects[: len(sources)], workdir)
        main, roots = ([qemu.compile_main(target, workdir)], qemu.ROOTS) if target.qemu_machine else ([], [])
        executable = pool.submit(toolchain.link, objects + main, workdir / "program.elf", [ENTRY, *roots])
        product_bytes = flash_bytes.result()  # first, since its errors explain a failure to link
        engine = qemu.QemuProgram if target.qemu_machine else UnicornProgram
        return engine(executable.result(), target, product_bytes)


def _product_bytes(
    toolchain: Toolchain, sources: Sequence[Path], objects: Sequence[Path], workdir: Path
) -> int:
    """Link the product alone, which it must allow, and return the flash that it takes."""
    files = [Elf(path) for path in objects]
    exported = {name for file in files for name in file.exported_symbols()}
    for source, file in zip(sources, files, strict=True):
        if foreign := sorted(n for n in file.undefined_symbols() - exported if not _is_compiler_runtime(n)):
            raise StapesError(
                f"{toolchain.target.name}: {source.name} needs {', '.join(foreign)}, "
                "but firmware must link without a C library"
            )
        if kept := sorted(file.mutable_globals()):
            raise StapesError(
                f"{toolchain.target.name}: {source.name} keeps {', '.join(kept)} outside its state"
            )
    if not exported:
        return 0
    return len(Elf(toolchain.link(objects, workdir / "product.elf", sorted(exported))).section(".flash").data)


def _is_compiler_runtime(symbol: str) -> bool:
    return symbol.startswith("__") and not symbol.startswith(
        ("__aeabi_mem", "__assert", "__errno", "__stack_chk")
    )

"""Builds the peer denoiser, SpeexDSP's preprocessor, in fixed point, and counts it on a core.

Its sources are those of Debian's libspeexdsp1, which benchmarks/enhancement.py scores; apt fetches them into
build/. It runs with its default settings on frames of 10 ms, as it is scored there.
"""

import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cmsis
import numpy as np

from stapes.generator.arrays import Samples
from stapes.generator.errors import InputError, StapesError
from stapes.sim.engines.program import EmulatedProgram, build_program
from stapes.sim.engines.toolchain import Toolchain
from stapes.targets import Target

SOURCES = cmsis.CACHE.with_name("speexdsp")
FILES = ("preprocess", "filterbank", "fftwrap", "kiss_fft", "kiss_fftr", "mdf")
RATE, FRAME = 16000, 160

# In place of the header that its configure script writes.
TYPES = "#include <stdint.h>\n" + "".join(
    f"typedef {name} spx_{name};\n" for name in ("int16_t", "uint16_t", "int32_t", "uint32_t")
)

HARNESS = f"""\
#include <stdlib.h>
#include <string.h>
#include "speex/speex_preprocess.h"

void *calloc(size_t count, size_t size)
{{
    static uint64_t heap[1 << 14], *next = heap;
    next += (count * size + 7) / 8;
    return next - (count * size + 7) / 8;
}}

size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out)
{{
    SpeexPreprocessState *state = speex_preprocess_state_init({FRAME}, {RATE});
    memcpy(out, in, size);
    for (size_t n = 0; n < size / 2; n += {FRAME}) speex_preprocess_run(state, (int16_t *)out + n);
    return size;
}}
"""
# Its messages would bring in newlib's files and system calls.
QUIET = ["-DOVERRIDE_SPEEX_FATAL", "-D_speex_fatal(...)=__builtin_trap()"]
QUIET += ["-DOVERRIDE_SPEEX_WARNING", "-Dspeex_warning(...)=__builtin_trap()"]


def costs(target: Target, sound: Samples) -> Iterator[tuple[float, float, str]]:
    """Instructions and cycles a second, and the build's name, for each compiler and its options."""
    sound = sound[: len(sound) // FRAME * FRAME]
    gcc, replies = cmsis.gcc(target.isa), set()
    libraries = [path for name in ("libc.a", "libm.a") if (path := Toolchain(target, gcc).library(name))]
    for name, options in cmsis.OPTIMISATIONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "speexdsp_config_types.h").write_text(TYPES, "utf-8")
            (folder / "harness.c").write_text(HARNESS, "utf-8")
            files = [folder / "harness.c", *(_sources() / "libspeexdsp" / f"{file}.c" for file in FILES)]
            flags = [
                *options.split(),
                *cmsis.hosted(),
                "-DFIXED_POINT",
                "-DUSE_KISS_FFT",
                "-DEXPORT=",
                *QUIET,
            ]
            include, compiler = [folder, _sources() / "include"], gcc if name.startswith("gcc") else None
            with build_program(
                [], files + libraries, include, target, folder, compiler=compiler, flags=flags
            ) as program:
                assert isinstance(program, EmulatedProgram)
                measured = program.measure("speex_preprocess_run", 0, sound.tobytes())
        replies.add(measured.reply)
        if len(replies) > 1 or not 0 < np.frombuffer(measured.reply, np.int16).std() < sound.std():
            raise StapesError(f"SpeexDSP ({name}) differs from its other builds, or turns nothing down")
        yield measured.instructions.mean() * RATE / FRAME, measured.cycles.mean() * RATE / FRAME, name


def _sources() -> Path:
    if not SOURCES.exists():
        print(f"Fetching SpeexDSP's sources into {SOURCES}", file=sys.stderr)
        SOURCES.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=SOURCES.parent) as scratch:
            _download(Path(scratch))
            with tarfile.open(next(Path(scratch).glob("speexdsp_*.orig.tar.gz"))) as archive:
                archive.extractall(scratch, filter="data")
            next(Path(scratch).glob("speexdsp-*")).replace(SOURCES)
    return SOURCES


def _download(folder: Path) -> None:
    """From where the library comes. apt keeps its list of sources in the folder, and changes nothing else."""
    origin = subprocess.check_output(["apt-cache", "madison", "libspeexdsp1"], text=True).split()[4:6]
    if not origin:
        raise InputError("apt does not know libspeexdsp1: run `apt-get update`")
    (folder / "sources.list").write_text(f"deb-src {origin[0]} {origin[1].replace('/', ' ')}\n", "utf-8")
    (folder / "lists" / "partial").mkdir(parents=True)
    places = {"Etc::SourceList": folder / "sources.list", "Etc::SourceParts": "-"}
    places |= {"State::Lists": folder / "lists", "Cache": folder}
    apt = ["apt-get", "-qq", *(f"-oDir::{key}={place}" for key, place in places.items())]
    for command in (["update"], ["source", "--download-only", "speexdsp"]):
        subprocess.run([*apt, *command], cwd=folder, check=True, stdout=sys.stderr)

"""Our front end against CMSIS-DSP's MFCC, both built and counted in this run, on recorded speech.

Both make 13 cepstra of 20 mel bands from 200 samples, with the same window, bands and DCT. Ours also
emphasises, and adds deltas and energy, within its figure; the peer gets its frames ready made. Its cost is
that of the best build in cmsis.py. Ours has one build, at -O2.

The peer's bands sum magnitudes and ours powers, so each is scored against its own definition in float64:
the SNR is the variance of those cepstra over the mean squared error. Levels are of the peak. Loud
white noise has no weak band, so it shows the peer at its best.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean
from types import SimpleNamespace
from typing import Any

import cmsis
import numpy as np
from fir import SCORING, Cost
from numpy.lib.stride_tricks import sliding_window_view

from stapes.generator.arrays import Floats, Ints, Samples
from stapes.generator.design.frontend import (
    EMPHASIS,
    FFT_SIZE,
    HOP,
    RATE_HZ,
    STATIC_BITS,
    STATICS,
    WINDOW,
    Frontend,
    design_frontend,
)
from stapes.generator.design.taps import quantise
from stapes.generator.errors import InputError, StapesError
from stapes.generator.kernels import fir_code
from stapes.generator.products import matrix_code
from stapes.generator.render import render
from stapes.sim.engines.program import EmulatedProgram, Program, build_program
from stapes.sim.fixed import frontend as fixed
from stapes.sim.reference import frontend as reference
from stapes.targets import Target, all_targets

LEVELS_DBFS = (-6, -46)
SECONDS = 3
COSTED_FRAME_STEP = 20  # the peer's builds are ranked on every so many frames
PROCESS, FLUSH = 0, 1
PEER_FLOOR = 1e-6  # what arm_mfcc_f32 adds before the logarithm
PEER_OUTPUT_BITS = {15: 7, 31: 23}
PEER_FILES = {
    "TransformFunctions": "mfcc_Q mfcc_init_Q rfft_Q rfft_init_Q cfft_Q cfft_init_Q cfft_radix4_Q "
    "bitreversal bitreversal2",
    "BasicMathFunctions": "mult_Q dot_prod_Q scale_Q abs_Q scale_q31 offset_q31 shift_q31 shift_Q",
    "FastMathFunctions": "divide_Q vlog_q31 sqrt_q31",
    "StatisticsFunctions": "absmax_Q",
    "ComplexMathFunctions": "cmplx_mag_Q",
    "MatrixFunctions": "mat_vec_mult_Q",
    "CommonTables": "common_tables const_structs mve_tables",
}

OUR_HARNESS = """\
#include "bench.h"

size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out)
{
    static bench_frontend frontend;
    int16_t *frame = (int16_t *)out;
    for (size_t n = 0; n < size / 2; n += %d)
        frame += 27 * bench_frontend_process(&frontend, (const int16_t *)in + n, frame);
    while (command == 1 && bench_frontend_flush(&frontend, frame)) frame += 27;
    return (size_t)((uint8_t *)frame - out);
}
"""

PEER_HARNESS = """\
#include "dsp/transform_functions.h"

static const q{q}_t dct[] = {{{dct}}}, weights[] = {{{weights}}}, window[] = {{{window}}};
static const uint32_t firsts[] = {{{firsts}}}, lengths[] = {{{lengths}}};

size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out)
{{
    static arm_mfcc_instance_q{q} mfcc;
    static q31_t scratch[1024];
    static __ALIGNED(8) q{q}_t frame[256];
    size_t count = size / sizeof frame;
    arm_mfcc_init_256_q{q}(&mfcc, 20, 13, dct, firsts, lengths, weights, window);
    for (size_t i = 0; i < count; i++) {{
        memcpy(frame, in + i * sizeof frame, sizeof frame);
        arm_mfcc_q{q}(&mfcc, frame, (q{q}_t *)out + 13 * i, scratch);
    }}
    return count * 13 * sizeof *frame;
}}
"""


def start_ours(design: Frontend, target: Target, workdir: Path, **options: Any) -> Program:
    """The front end alone. It takes hops and replies with frames; FLUSH then ends the clip."""
    alone = SimpleNamespace(recogniser=SimpleNamespace(frontend=design))
    values = {"design": alone, "target": target, "p": "bench", "P": "BENCH", "version": ""}
    firs = [fir_code(shape, target, "bench") for shape in design.firs]
    types = [*(fir.typedef for fir in firs), render("templates/frontend.h.j2", **values)]
    files = {
        "bench.h": "#pragma once\n#include <stddef.h>\n#include <stdint.h>\n" + "".join(types),
        "bench_frontend_fir.h": "".join(fir.header for fir in firs),
        "bench_frontend_rows.h": matrix_code(design.cepstrum, target),
        "harness.c": OUR_HARNESS % design.hop_samples,
    }
    files |= {
        f"bench_{name}": render(f"templates/{name}.j2", **values) for name in ("ops.h", "fft.h", "frontend.c")
    }
    for name, text in files.items():
        (workdir / name).write_text(text, "utf-8")
    return build_program(
        [workdir / "bench_frontend.c"], [workdir / "harness.c"], [workdir], target, workdir, **options
    )


def start_peer(build: cmsis.Build, q: int, workdir: Path) -> EmulatedProgram:
    design = design_frontend(RATE_HZ)
    fractions = {
        "dct": design.dct.ravel(),
        "weights": design.mel[design.mel > 0],
        "window": np.pad(design.window, (0, FFT_SIZE - WINDOW)),
    }
    tables = {name: np.minimum(quantise(values, q), 2**q - 1) for name, values in fractions.items()}
    tables |= {"firsts": np.argmax(design.mel > 0, axis=1), "lengths": np.count_nonzero(design.mel, axis=1)}
    harness = workdir / "peer_harness.c"
    harness.write_text(
        PEER_HARNESS.format(q=q, **{k: ",".join(map(str, v)) for k, v in tables.items()}), "utf-8"
    )
    files = {
        f"{folder}/arm_{name.replace('Q', f'q{q}')}.c"
        for folder, names in PEER_FILES.items()
        for name in names.split()
    }
    return build.start(sorted(files), harness, workdir)


def speech(rate_hz: int, level_dbfs: float) -> Samples:
    import soundfile
    import soxr

    if "STAPES_DATA" not in os.environ:
        raise InputError("needs real data: set STAPES_DATA to its folder")
    sound, file_hz = soundfile.read(min(Path(os.environ["STAPES_DATA"], "speech").glob("*.flac")))
    sound = soxr.resample(sound[: SECONDS * file_hz], file_hz, rate_hz)
    return np.round(sound * 32768 * 10 ** (level_dbfs / 20) / np.abs(sound).max()).astype(np.int16)


def peer_frames(samples: Samples, q: int) -> Ints:
    emphasised = samples[1:] - EMPHASIS * samples[:-1]
    frames = np.pad(sliding_window_view(emphasised, WINDOW)[::HOP], ((0, 0), (0, FFT_SIZE - WINDOW)))
    return np.round(frames * 2.0 ** (q - 15)).astype(f"<i{(q + 1) // 8}")


def snr_db(found: Floats, exact: Floats) -> float:
    return float(10 * np.log10(exact.var(axis=0).mean() / np.mean((found - exact) ** 2)))


def our_snr_db(samples: Samples) -> float:
    """Of the model, which `our_cost` finds equal to the C."""
    design = design_frontend(RATE_HZ)
    found, exact = (module.clip_features(design, samples)[:, :STATICS] for module in (fixed, reference))
    return snr_db(found / 2**STATIC_BITS, exact)


def peer_snr_db(program: Program, q: int, samples: Samples) -> float:
    design, frames = design_frontend(RATE_HZ), peer_frames(samples, q)
    found = np.frombuffer(b"".join(program.call(0, frame.tobytes()) for frame in frames), frames.dtype)
    magnitudes = np.abs(np.fft.rfft(frames[:, :WINDOW] / 2.0**q * design.window, FFT_SIZE))
    exact = np.log(magnitudes @ design.mel.T + PEER_FLOOR) @ design.dct.T
    return snr_db(found.reshape(exact.shape) / 2 ** PEER_OUTPUT_BITS[q], exact)


def our_cost(target: Target, rate_hz: int, workdir: Path, gcc: bool = False) -> Cost:
    design = design_frontend(rate_hz)
    samples = np.concatenate([speech(rate_hz, level) for level in LEVELS_DBFS])
    with start_ours(design, target, workdir, compiler=cmsis.GCC[target.isa] if gcc else None) as program:
        assert isinstance(program, EmulatedProgram)
        measured = program.measure("bench_frontend_process", FLUSH, samples.tobytes())
    if measured.reply != fixed.clip_features(design, samples).tobytes():
        raise StapesError(f"{target.name}, {rate_hz} Hz: the C's features are not the model's")
    steady = slice(design.lag_hops, None)
    return Cost(
        measured.instructions[steady].mean(), measured.cycles[steady].mean(), f"{program.flash_bytes} B"
    )


def best_peer(target: Target, workdir: Path) -> tuple[cmsis.Build, Cost]:
    frames = np.concatenate([peer_frames(speech(RATE_HZ, level), 31) for level in LEVELS_DBFS])
    costs = {}
    for build in cmsis.builds(target):
        with start_peer(build, 31, workdir) as program:
            measured = program.measure("arm_mfcc_q31", 0, frames[::COSTED_FRAME_STEP].tobytes())
        costs[build] = Cost(measured.instructions.mean(), measured.cycles.mean(), str(build))
    return min(costs.items(), key=lambda item: item[1].score(target))


def tables(targets: Sequence[Target], workdir: Path, gcc: bool = False) -> Iterator[str]:
    yield f"Instructions / estimated cycles a frame. {SCORING}\n"
    yield "| Core | Stapes from 16 kHz | Stapes | arm_mfcc_q31 | Speed-up | Our flash | Its best build |"
    yield "|---|--:|--:|--:|--:|--:|---|"
    ratios, builds = [], []
    for target in targets:
        decimating, ours = (our_cost(target, rate_hz, workdir, gcc) for rate_hz in (2 * RATE_HZ, RATE_HZ))
        build, peer = best_peer(target, workdir)
        builds.append(build)
        ratios.append(peer.score(target) / ours.score(target))
        counts = " | ".join(
            f"{cost.instructions:.0f} / {cost.cycles:.0f}" for cost in (decimating, ours, peer)
        )
        yield f"| {target.name} | {counts} | {ratios[-1]:.2f} | {ours.build} | {peer.build} |"
    yield f"\nGeometric mean: {geometric_mean(ratios):.2f}\n"
    clips = [speech(RATE_HZ, level) for level in LEVELS_DBFS]
    clips.append(np.random.default_rng(1).integers(-16384, 16384, RATE_HZ).astype(np.int16))
    columns = [*(f"Speech, {level} dBFS" for level in LEVELS_DBFS), "White noise, -6 dBFS"]
    yield f"| SNR, dB | {' | '.join(columns)} |\n|---|--:|--:|--:|"
    yield "| Stapes | " + " | ".join(f"{our_snr_db(clip):.1f}" for clip in clips) + " |"
    for q in PEER_OUTPUT_BITS:
        for build in builds:
            with start_peer(build, q, workdir) as program:
                row = " | ".join(f"{peer_snr_db(program, q, clip):.1f}" for clip in clips)
            yield f"| arm_mfcc_q{q}, {build.target.name} | {row} |"


def main() -> None:
    cores = {name: target for name, target in all_targets().items() if target.emulated}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", nargs="+", choices=cores, default=list(cores))
    parser.add_argument("--gcc", action="store_true", help="build ours with GCC, not zig's Clang")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for line in tables([cores[name] for name in options.cores], Path(scratch), options.gcc):
                print(line, flush=True)
    except (InputError, StapesError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

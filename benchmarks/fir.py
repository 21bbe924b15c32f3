"""Our FIR against CMSIS-DSP's best build for each case, both built and counted in this run.

Both take a block of int16 samples and Q15 taps that arrive at run time, keep their history, and give
saturated int16 samples. Ours rounds; the peer truncates. Every output of both is checked. The peer's
figure is the best of the compilers and options in cmsis.py, of ARM_MATH_LOOPUNROLL on and off, and of
its normal and fast functions. Ours has one build, at -O2.
"""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import cmsis
import numpy as np

from stapes.generator.arrays import Samples
from stapes.generator.errors import InputError, StapesError
from stapes.generator.kernels import FirShape, fir_code
from stapes.generator.render import render
from stapes.sim.engines.program import EmulatedProgram, build_program
from stapes.targets import Target, all_targets

SCORING = "Speed-ups are in instructions on the M55 and RV32, and in cycles on the others."
SAMPLES = 2048
LOAD = 0  # the command that sets the taps; any other filters
PEER_FUNCTIONS = {1: "arm_fir_q15", 2: "arm_fir_fast_q15"}
PEER_FILES = [f"FilteringFunctions/{name}.c" for name in ("arm_fir_init_q15", *PEER_FUNCTIONS.values())]

OUR_FILTER = """\
void load(bench_q_fir *fir, const int16_t *taps) { q_fir_load(fir, taps); }

void filter(bench_q_fir *fir, const int16_t *in, int16_t *out)
{
    q_fir_push(fir, in);
    q_fir_run(fir, out);
}
"""

OUR_HARNESS = """\
void load(bench_q_fir *fir, const int16_t *taps);
void filter(bench_q_fir *fir, const int16_t *in, int16_t *out);

size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out)
{
    static bench_q_fir fir;
    if (command == 0) {
        load(&fir, (const int16_t *)in);
        return 0;
    }
    for (size_t n = 0; n < size / 2; n += BLOCK) filter(&fir, (const int16_t *)in + n, (int16_t *)out + n);
    return size;
}
"""

PEER_HARNESS = """\
#include "dsp/filtering_functions.h"

size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out)
{
    static arm_fir_instance_q15 fir;
    static __ALIGNED(8) q15_t taps[1 << 15], history[1 << 16];
    static uint32_t block;
    const q15_t *words = (const q15_t *)in;
    if (command == 0) { /* the block's length, then the taps */
        block = words[0];
        memset(taps, 0, size + 16); /* on Helium it reads whole vectors */
        memcpy(taps, words + 1, size - 2);
        arm_fir_init_q15(&fir, size / 2 - 1, taps, history, block);
        return 0;
    }
    for (size_t n = 0; n < size / 2; n += block)
        (command == 1 ? arm_fir_q15 : arm_fir_fast_q15)(&fir, words + n, (q15_t *)out + n, block);
    return size;
}
"""


class WrongSamplesError(StapesError):
    pass


@dataclass(frozen=True)
class Case:
    taps: int
    block: int

    def data(self) -> tuple[Samples, Samples]:
        """Taps whose sums fit 32 bits, and full-scale noise that starts by saturating them both ways."""
        rng = np.random.default_rng([self.taps, self.block])
        taps = rng.uniform(-1, 1, self.taps)
        taps = np.clip(taps * 1.5 * 32768 / np.abs(taps).sum(), -32767, 32767).astype(np.int16)
        worst = 32767 * np.sign(taps[::-1])
        sound = np.concatenate([worst, -worst, rng.integers(-32768, 32768, SAMPLES + self.block)])
        return taps, sound[: len(sound) // self.block * self.block].astype(np.int16)


@dataclass(frozen=True)
class Cost:
    """For one sample, on average."""

    instructions: float
    cycles: float
    build: str

    def __str__(self) -> str:
        return f"{self.instructions:.1f} / {self.cycles:.1f}"

    def score(self, target: Target) -> float:
        # RV32 names no one core, and QEMU counts only instructions, so their cycles mean little.
        return self.instructions if target.isa == "rv32" or target.qemu_machine else self.cycles


def checked_cost(
    program: EmulatedProgram, function: str, command: int, case: Case, rounding: int, build: str
) -> Cost:
    taps, sound = case.data()
    sums = np.convolve(sound.astype(np.int64), taps)[: len(sound)]
    expected = np.clip((sums + rounding) >> 15, -32768, 32767)
    measured = program.measure(function, command, sound.tobytes())
    if wrong := np.count_nonzero(np.frombuffer(measured.reply, np.int16) != expected):
        raise WrongSamplesError(f"{program.name}, {case}: {function} ({build}) gives {wrong} wrong samples")
    return Cost(measured.instructions.sum() / len(sound), measured.cycles.sum() / len(sound), build)


def our_cost(target: Target, case: Case, workdir: Path, gcc: bool = False) -> Cost:
    code = fir_code(FirShape("q", case.taps, case.block, round_bits=15), target, "bench")
    head = f"#include <stddef.h>\n#include <stdint.h>\n#define BLOCK {case.block}\n{code.typedef}\n"
    source, harness = workdir / "ours.c", workdir / "our_harness.c"
    ops = render("templates/ops.h.j2", target=target, p="bench", P="BENCH", version="")
    (workdir / "bench_ops.h").write_text(ops, "utf-8")
    source.write_text(f"{head}{code.header}\n{OUR_FILTER}", "utf-8")
    harness.write_text(head + OUR_HARNESS, "utf-8")
    compiler = cmsis.GCC[target.isa] if gcc else None
    with build_program([source], [harness], [], target, workdir, compiler=compiler) as program:
        assert isinstance(program, EmulatedProgram)
        program.call(LOAD, case.data()[0].tobytes())
        return checked_cost(program, "filter", 1, case, 1 << 14, f"{program.flash_bytes} B")


def peer_costs(target: Target, cases: Sequence[Case], workdir: Path) -> dict[Case, Cost]:
    """The best of the builds that give the right samples. The others are named on standard error."""
    harness = workdir / "peer_harness.c"
    harness.write_text(PEER_HARNESS, "utf-8")
    costs: dict[Case, list[Cost]] = {case: [] for case in cases}
    for build in cmsis.builds(target):
        with build.start(PEER_FILES, harness, workdir) as program:
            for case, (command, function) in itertools.product(cases, PEER_FUNCTIONS.items()):
                # It wants its taps backwards, an even number of them and at least four.
                taps = np.pad(case.data()[0], (0, max(4 - case.taps, case.taps % 2)))[::-1]
                program.call(LOAD, np.int16(case.block).tobytes() + taps.tobytes())
                label = f"{build}{', fast' * ('fast' in function)}"
                try:
                    costs[case].append(checked_cost(program, function, command, case, 0, label))
                except WrongSamplesError as error:
                    print(error, file=sys.stderr)
    return {case: min(found, key=lambda cost: cost.score(target)) for case, found in costs.items()}


def table(targets: Sequence[Target], cases: Sequence[Case], gcc: bool = False) -> Iterator[str]:
    yield f"Instructions / estimated cycles a sample. {SCORING}\n"
    yield "| Core | Taps | Block | Stapes | CMSIS-DSP | Speed-up | Our flash | Its best build |"
    yield "|---|--:|--:|--:|--:|--:|--:|---|"
    ratios: dict[str, list[float]] = {target.name: [] for target in targets}
    with tempfile.TemporaryDirectory() as scratch:
        for target in targets:
            for case, peer in peer_costs(target, cases, Path(scratch)).items():
                ours = our_cost(target, case, Path(scratch), gcc)
                ratios[target.name].append(ratio := peer.score(target) / ours.score(target))
                row = f"{target.name} | {case.taps} | {case.block} | {ours} | {peer} | {ratio:.2f}"
                yield f"| {row} | {ours.build} | {peer.build} |"
    yield "\n| Core | Geometric mean | Least |\n|---|--:|--:|"
    for name, found in (ratios | {"all": list(itertools.chain(*ratios.values()))}).items():
        yield f"| {name} | {geometric_mean(found):.2f} | {min(found):.2f} |"


def main() -> None:
    cores = {name: target for name, target in all_targets().items() if target.emulated}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", nargs="+", choices=cores, default=list(cores))
    parser.add_argument("--taps", nargs="+", type=int, default=[32, 64, 128])
    parser.add_argument("--blocks", nargs="+", type=int, default=[1, 8, 16, 32])
    parser.add_argument("--gcc", action="store_true", help="build ours with GCC, not zig's Clang")
    options = parser.parse_args()
    if not all(1 <= size <= 4096 for size in options.taps + options.blocks):
        parser.error("taps and blocks run from 1 to 4096")
    cases = [Case(*sizes) for sizes in itertools.product(options.taps, options.blocks)]
    try:
        for line in table([cores[name] for name in options.cores], cases, options.gcc):
            print(line, flush=True)
    except (InputError, StapesError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

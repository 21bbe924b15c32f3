"""The matrix and correlation kernels against numpy, on every target."""

import shutil

import numpy as np
import pytest

from stapes.generator.products import (
    COLUMN_GRAIN,
    LAG_GRAIN,
    MAX_COLUMNS,
    ROW_GRAIN,
    Matrix,
    correlation_code,
    matrix_code,
)
from stapes.sim.engines.program import build_program
from stapes.targets import all_targets

TARGETS = all_targets()
HOST = TARGETS["portable"]
TUNED = ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"]
GCC = {"": "gcc", "thumb": "arm-none-eabi-gcc", "rv32": "riscv64-unknown-elf-gcc"}
UNTOUCHED = 0x5A5A5A5A

# A message is first, count, the output's size, the output as it starts, and the input.
HARNESS = """
size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out)
{
    const int32_t *words = (const int32_t *)(const void *)in;
    volatile int32_t *results = (int32_t *)(void *)out;
    for (int32_t i = 0; i < words[2]; i++) {
        results[i] = words[3 + i];
    }
    run(command, (const int16_t *)(const void *)&words[3 + words[2]], words[0], words[1], (void *)out);
    (void)size;
    return 4 * (size_t)words[2];
}
"""


def random_matrix(rows, columns, peak, shift, vector_peak=32768):
    table = np.random.default_rng(columns).integers(-peak, peak + 1, (rows, columns))
    table[0], table[-1] = peak, -peak
    return Matrix(f"m{rows}x{columns}", table, shift, vector_peak)


MATRICES = [
    random_matrix(28, 64, 32767, 6),
    random_matrix(64, 28, 2340, 15),
    random_matrix(1, 1, 32767, 0),
    random_matrix(3, 2, 32767, 31),
    random_matrix(2, 3, 32767, 1),
    random_matrix(5, 7, 32767, 16),
    random_matrix(6, 9, 32767, 17),
    random_matrix(7, 72, 32767, 3, vector_peak=910),
    random_matrix(9, 99, 600, 0),
    random_matrix(10, 139, 32767, 31),
    random_matrix(8, 192, 32767, 7),
    random_matrix(4, 16, 4096, 1),  # reaches 2^31 exactly
    random_matrix(2, MAX_COLUMNS, 32767, 16),
    # For equal elements, its partial sums wrap and the whole fits.
    Matrix("cancelling", np.repeat([[32767, -32766]], 6, axis=1), 1, sum_peak=6 * 32768),
]
FRAMES = [(1, 1), (13, 16), (67, 67), (192, 64), (1024, 24)]  # length, lags


def round_up(size, grain):
    return size + -size % grain


def build(folder, target, runs_on=None, matrices=MATRICES, frames=FRAMES, flags=(), compact=False, **options):
    """One program with every kernel. The commands number the matrices, and then the frames."""
    kernels = {f"{matrix.name}_rows": matrix_code(matrix, target, compact) for matrix in matrices}
    kernels |= {f"c{n}_correlate": correlation_code(f"c{n}", n, lags, target) for n, lags in frames}
    cases = "".join(f"case {i}: {name}(in, first, count, out); break;\n" for i, name in enumerate(kernels))
    (folder / "kernels.h").write_text("#include <stdint.h>\n" + "\n".join(kernels.values()))
    (folder / "kernels.c").write_text(
        '#include <stddef.h>\n#include "kernels.h"\n'
        "__attribute__((noinline))\n"
        "void run(uint32_t command, const int16_t *in, int first, int count, int32_t *out)\n"
        f"{{ switch (command) {{ {cases} }} }}\n{HARNESS}"
    )
    flags = ["-pedantic", "-Wshadow", *flags]
    return build_program([folder / "kernels.c"], [], [], runs_on or target, folder, flags=flags, **options)


def message(values, first, count, size):
    return (
        np.array([first, count, size] + [UNTOUCHED] * size, "<i4").tobytes() + values.astype("<i2").tobytes()
    )


def check(program, command, values, expected, grain):
    """All outputs at once, and then a slice, which must leave the others alone."""
    size = len(expected)
    for first, count in [(0, size), (size // grain // 2 * grain, grain)]:
        wanted = np.full(size + grain, UNTOUCHED)
        wanted[first : first + count] = expected[first : first + count]
        reply = program.call(command, message(values, first, count, len(wanted)))
        np.testing.assert_array_equal(np.frombuffer(reply, "<i4"), wanted, f"command {command}")


def check_matrix(program, command, matrix, rng):
    rows, columns = matrix.table.shape
    low, high = -matrix.vector_peak, min(matrix.vector_peak, 32767)
    vectors = [np.full(columns, low), np.full(columns, high), np.full(columns, -1)]
    if not matrix.sum_peak:
        vectors += [rng.choice([low, high], columns), rng.integers(low, high + 1, columns)]
    for vector in vectors:
        expected = np.pad(matrix.table @ vector >> matrix.shift, (0, -rows % ROW_GRAIN))
        padded = np.pad(vector, (0, -columns % COLUMN_GRAIN), constant_values=low)
        check(program, command, padded, expected, ROW_GRAIN)


def check_correlation(program, command, length, lags, rng):
    shapes = [np.ones(length), (-1) ** np.arange(length), rng.normal(size=length)]
    frames = [np.clip(x * np.sqrt((2**31 - 1) / (x @ x)), -32768, 32767).astype(np.int64) for x in shapes]
    spikes = np.zeros(length, np.int64)
    spikes[0], spikes[-1] = 32767, -32768
    for frame in [*frames, spikes]:
        padded = np.pad(frame, (0, 16))
        expected = np.correlate(np.pad(frame, (0, round_up(lags, LAG_GRAIN) - 1)), frame)
        check(program, command, np.append(padded, np.full(32, 12345)), expected, LAG_GRAIN)


def check_all(program):
    rng = np.random.default_rng(1)
    with program:
        for command, matrix in enumerate(MATRICES):
            check_matrix(program, command, matrix, rng)
        for command, (length, lags) in enumerate(FRAMES, len(MATRICES)):
            check_correlation(program, command, length, lags, rng)


@pytest.mark.parametrize("name", TARGETS)
def test_equals_numpy(name, tmp_path):
    check_all(build(tmp_path, TARGETS[name]))


def test_compact_code_equals_numpy(tmp_path):
    check_all(build(tmp_path, TARGETS["cortex-m4"], compact=True))


@pytest.mark.parametrize("name", ["portable", "cortex-m4", "cortex-m55"])
def test_runs_on_this_machine_without_undefined_behaviour(name, tmp_path):
    check_all(build(tmp_path, TARGETS[name], runs_on=HOST, sanitize=True))


@pytest.mark.parametrize("flag", ["-O0", "-Os", "-O3"])
@pytest.mark.parametrize("name", TUNED)
def test_gcc_gives_the_same_bits(name, flag, tmp_path):
    compiler = GCC[TARGETS[name].isa]
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    check_all(build(tmp_path, TARGETS[name], compiler=compiler, flags=[flag]))


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("cortex-m0plus", (5.5, 3.9, 3.5)),
        ("cortex-m4", (0.8, 0.8, 0.7)),
        ("cortex-m55", (0.4, 0.45, 0.35)),
        ("rv32imc", (4.6, 3.7, 2.5)),
    ],
)
def test_instructions_for_each_product(name, limits, tmp_path):
    """Counting also refuses the unaligned accesses that a real core would."""
    products = [28 * 64, 64 * 28, sum(192 - lag for lag in range(64))]
    with build(tmp_path, TARGETS[name], matrices=MATRICES[:2], frames=[(192, 64)]) as program:
        for command, count in enumerate([28, 64, 64]):
            cost = program.measure("run", command, message(np.zeros(208), 0, count, count))
            assert cost.instructions[0] <= limits[command] * products[command]


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (Matrix("m", np.array([[-32768]], np.int16), 0), "entry"),
        (Matrix("m", np.full((1, 16), 4096), 0), "leaves int32"),
        (Matrix("m", np.ones((1, 4), int), 32), "shift"),
        (Matrix("m", np.ones((1, MAX_COLUMNS + 1), int), 0), "columns"),
    ],
)
def test_refuses_a_matrix_that_it_cannot_compute(matrix, cause):
    with pytest.raises(ValueError, match=cause):
        matrix_code(matrix, HOST)


def test_refuses_lags_beyond_the_frame():
    with pytest.raises(ValueError, match="lags"):
        correlation_code("c", 16, 17, HOST)

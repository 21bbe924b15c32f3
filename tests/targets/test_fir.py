import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stapes.generator.kernels import FirShape, fir_code
from stapes.generator.render import render
from stapes.sim.engines.program import build_program
from stapes.sim.engines.toolchain import Toolchain
from stapes.targets import all_targets
from stapes.targets.fir_plan import copying, roll_up, split_block, unroll

TARGETS = all_targets()
CORES = [name for name, target in TARGETS.items() if target.emulated]
FAMILIES = ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"]
GCC = {"thumb": "arm-none-eabi-gcc", "rv32": "riscv64-unknown-elf-gcc"}


def shapes(sizes):
    return [FirShape(f"f{index}", *size) for index, size in enumerate(sizes)]


SMALL = [(taps, block, (taps + block) % 3) for taps in (1, 3, 5, 63) for block in (1, 7, 16, 160)]
WIDTHS = [(141 + block, block, block // 2) for block in range(1, 10)]  # long enough to loop
ROWS = [(taps, block, 0) for taps in (10, 20, 28, 134, 200) for block in (25, 32, 48)]  # Helium's
DOTS = [(40, 1, 2), (24, 17, 0), (1024, 1, 0), (35, 1, 0)]
HELD = [(2, 3, 0), (26, 13, 0), (31, 21, 5), (56, 31, 0), (50, 70, 0), (58, 12, 0)]  # in Helium's registers
ROUNDED = [(9 + 20 * (block % 4), block, 0, 15 - block % 15) for block in (1, 2, 3, 4, 7, 8, 13, 16, 17, 44)]
LARGE = [(48, 16, 17), (1024, 10, 4096), (1023, 256, 1), (300, 255, 900, 14)]
EVERY = shapes([*SMALL, *WIDTHS, *ROWS, *DOTS, *HELD, *ROUNDED, (64, 16, 0), *LARGE])
FEW = shapes([(5, 7, 2), (64, 16, 0), (158, 64, 1), (131, 1, 3), (32, 1, 0), (27, 13, 0, 15), (40, 14, 3, 9)])

LOAD, PUSH, RUN = range(3)

SOURCE = """
void {name}_load(t_{name}_fir *fir, const int16_t *taps) {{ {name}_fir_load(fir, taps); }}
void {name}_run(t_{name}_fir *fir, void *out) {{ {name}_fir_run(fir, out); }}
void {name}_push(t_{name}_fir *restrict fir, const int16_t *restrict in) {{ {name}_fir_push(fir, in); }}
"""

# The state and the output lie between guards. Data starts in the middle of a word.
HARNESS = """
void {name}_load(t_{name}_fir *, const int16_t *), {name}_push(t_{name}_fir *, const int16_t *);
void {name}_run(t_{name}_fir *, void *);

static size_t {name}(uint32_t action, const int16_t *in, size_t count, {output} *out)
{{
    static struct {{ int32_t before; t_{name}_fir fir; int32_t after; }} state = {{-1, {{0}}, -1}};
    size_t done = 0;
    if (action == 0) {name}_load(&state.fir, in);
    for (; action && done < count; done += {block}) {{
        if (action == 1) {name}_push(&state.fir, in + done);
        out[done + {block}] = -1;
        {name}_run(&state.fir, out + done);
    }}
    out[done] = (done ? out[done] : -1) & state.before & state.after;
    return sizeof *out * (done + 1);
}}
"""


def output_type(shape):
    return "int16" if shape.round_bits else "int32"


def build(filters, target, folder, code_for=None, compact=False, **options):
    codes = [fir_code(shape, code_for or target, "t", compact) for shape in filters]
    head = "#include <stddef.h>\n#include <stdint.h>\n" + "".join(code.typedef for code in codes)
    source = "".join(code.header + SOURCE.format(**vars(s)) for code, s in zip(codes, filters, strict=True))
    harness = "".join(HARNESS.format(**vars(s), output=f"{output_type(s)}_t") for s in filters)
    harness += "size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out) {\n"
    for index, shape in enumerate(filters):
        arguments = "command % 4, (const int16_t *)in + 1, size / 2 - 1, (void *)out"
        harness += f"if (command / 4 == {index}) return {shape.name}({arguments});\n"
    ops = render("templates/ops.h.j2", target=code_for or target, p="t", P="T", version="")
    (folder / "t_ops.h").write_text(ops)
    (folder / "fir.c").write_text(head + source)
    (folder / "harness.c").write_text(head + harness + "return 0; }\n")
    return build_program([folder / "fir.c"], [folder / "harness.c"], [], target, folder, **options)


def cross_gcc(name):
    compiler = GCC[TARGETS[name].isa]
    return shutil.which(compiler) or pytest.skip(f"needs {compiler}")


def tap_sets(count, rng):
    """Dense taps, then the largest that are allowed: at both ends, and side by side with either sign."""
    dense = rng.uniform(-1, 1, count)
    yield np.clip(dense * 65535 / np.abs(dense).sum(), -32767, 32767).astype(np.int64)
    middle = rng.integers(count)
    for places, values in (
        ([count // 2, 0, -1], [1, -32767, 32767]),
        ([0, middle - 1, middle], [-1, -32767, -32767]),
        ([0, middle - 1, middle], [1, 32767, -32767]),
    ):
        taps = np.zeros(count, np.int64)
        taps[places] = values
        yield taps


def check(program, filters, seed=0):
    rng = np.random.default_rng(seed)
    for index, shape in enumerate(filters):

        def call(action, values, index=index, shape=shape):
            reply = program.call(4 * index + action, np.append(0, values).astype(np.int16).tobytes())
            *out, guards = np.frombuffer(reply, output_type(shape))
            assert guards == -1
            return np.array(out)

        silence = np.zeros(shape.block)
        assert not call(RUN, silence).any()
        heard = np.zeros(shape.taps - 1 + shape.delay + shape.block, np.int64)
        for taps in tap_sets(shape.taps, rng):
            worst = np.where(taps[::-1] > 0, -32768, 32767)
            noise = rng.integers(-32768, 32768, shape.taps + shape.delay // 2 + 2 * shape.block)
            sound = np.concatenate([worst, ~worst, np.full(shape.taps + 1, -32768), noise])
            sound = sound[: len(sound) // shape.block * shape.block]
            heard = np.append(heard, sound)
            end = len(heard) - shape.delay
            expected = np.convolve(heard, taps)[end - len(sound) - shape.block : end]
            if bits := shape.round_bits:
                expected = np.clip((expected + 2 ** (bits - 1)) >> bits, -32768, 32767)
            call(LOAD, taps)
            # New taps apply at once, to the block that was pushed before them.
            got = np.append(call(RUN, silence), call(PUSH, sound))
            np.testing.assert_array_equal(got, expected, str(shape))


@pytest.mark.parametrize("name", CORES)
def test_cores_equal_convolution(name, tmp_path):
    filters = EVERY if name in FAMILIES else FEW
    with build(filters, TARGETS[name], tmp_path) as program:
        check(program, filters)


@pytest.mark.parametrize("name", FAMILIES)
def test_compact_code_equals_convolution(name, tmp_path):
    with build(EVERY, TARGETS[name], tmp_path, compact=True, flags=["-Os"]) as program:
        check(program, EVERY)


def test_portable_code_is_defined(tmp_path):
    with build(EVERY, TARGETS["portable"], tmp_path, sanitize=True) as program:
        check(program, EVERY)


@pytest.mark.parametrize("name", FAMILIES)
def test_code_for_a_core_runs_on_this_machine(name, tmp_path):
    compiler = "gcc" if shutil.which("gcc") else None
    with build(FEW, TARGETS["portable"], tmp_path, TARGETS[name], compiler=compiler) as program:
        check(program, FEW)


@pytest.mark.parametrize("flags", ["-O0 -fno-omit-frame-pointer", "-Os", "-O3 -fno-omit-frame-pointer"])
@pytest.mark.parametrize("gcc", [False, True], ids=["clang", "gcc"])
@pytest.mark.parametrize("name", FAMILIES)
def test_compilers_and_options_agree(name, gcc, flags, tmp_path):
    compiler = cross_gcc(name) if gcc else None
    options = [*flags.split(), "-fno-sanitize=undefined"]  # zig turns it on at -O0
    with build(FEW, TARGETS[name], tmp_path, compiler=compiler, flags=options) as program:
        check(program, FEW)


@pytest.mark.parametrize("name", FAMILIES)
def test_stack_protection_turns_the_assembly_off(name, tmp_path):
    compiler = Toolchain(TARGETS[name], cross_gcc(name)).command()
    (tmp_path / "fir.c").write_text(fir_code(FEW[1], TARGETS[name], "t").header)
    for flags, tuned in (([], True), (["-fstack-protector-all"], False)):
        text = subprocess.check_output([*compiler, *flags, "-E", tmp_path / "fir.c"], text=True)
        assert ("naked" in text) == tuned


@pytest.mark.parametrize("name", FAMILIES)
def test_tuned_code_runs_and_is_aligned(name, tmp_path):
    """Measuring fails on an access that a chip would refuse. The portable loop needs more instructions."""
    instructions_a_tap = {"cortex-m0plus": 3.2, "cortex-m4": 1, "cortex-m55": 0.25, "rv32imc": 2.2}[name]
    with build(FEW, TARGETS[name], tmp_path) as program:
        for index, shape in enumerate(FEW):
            program.measure(f"{shape.name}_load", 4 * index + LOAD, bytes(2 + 2 * shape.taps))
            cost = program.measure(f"{shape.name}_run", 4 * index + PUSH, bytes(2 + 6 * shape.block))
            if shape.block >= 16:
                assert cost.instructions.max() < instructions_a_tap * shape.taps * shape.block


@given(st.integers(1, 256), st.sampled_from([4, 6, 8]))
def test_passes_cover_the_block_and_start_on_words(block, max_width):
    passes = split_block(block, max_width)
    assert [n for p in passes for n in range(p.first, p.last + 1)] == list(range(block))
    assert all(p.width <= max_width and p.first % 2 == 0 for p in passes)
    assert all(p.width % 2 == 0 or p.count == 1 for p in passes)


@given(st.integers(1, 512), st.integers(12, 64), st.integers(1, 6), st.sampled_from([unroll, roll_up]))
def test_unrolling_takes_each_step_once(steps, max_written, period, plan):
    loop = plan(steps, max_written, period)
    assert len(loop.head) + len(loop.body) * loop.turns == steps
    assert len(loop.head) > 0 and len(loop.body) % period == 0
    assert len(loop.head) + len(loop.body) <= max_written


@given(st.integers(1, 600), st.sampled_from([1, 2, 8]), st.booleans())
def test_a_copy_moves_each_sample_and_no_other(count, lanes, overlap):
    plan = copying(count, lanes, overlap)
    looped = plan.turns * plan.stride
    rest = [looped + at + n for width, offsets in plan.rest for at in offsets for n in range(width)]
    moved = [*range(looped), *rest]
    assert (sorted(set(moved)) if overlap else moved) == list(range(count))


@pytest.mark.parametrize(
    "size", [(0, 1), (1025, 1), (1, 0), (1, 257), (1, 1, -1), (1, 1, 4097), (1, 1, 0, 16)]
)
def test_shapes_out_of_range_are_refused(size):
    with pytest.raises(ValueError, match="must be from"):
        fir_code(FirShape("f", *size), TARGETS["portable"], "t")

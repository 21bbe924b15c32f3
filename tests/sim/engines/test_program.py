import shutil
from pathlib import Path

import numpy as np
import pytest

from stapes.generator.errors import InputError, StapesError
from stapes.sim.engines.availability import describe_engine
from stapes.sim.engines.program import MESSAGE_BYTES, build_program
from stapes.targets import all_targets

TARGETS = list(all_targets())
CORES = [name for name, target in all_targets().items() if target.emulated]
GCC = {"": "gcc", "thumb": "arm-none-eabi-gcc", "rv32": "riscv64-unknown-elf-gcc"}
ECHO = """\
#include <stddef.h>
#include <stdint.h>
static uint8_t offset = 1;
size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out) {
    if (((uintptr_t)in | (uintptr_t)out) % 8) return 0;
    for (size_t i = 0; i < size; i++) out[i] = (uint8_t)(in[i] + offset);
    offset++;
    return size + command;
}
"""


def work(body):
    return f"uint32_t work(uint32_t n, const uint8_t *in) {{ (void)n; (void)in; {body} }}"


def number(reply):
    return int.from_bytes(reply, "little")


def compiler_for(target, own):
    if not own:
        return None
    name = GCC[all_targets()[target].isa]
    return shutil.which(name) or pytest.skip(f"needs {name}")


either_compiler = pytest.mark.parametrize("own", [False, True], ids=["zig", "gcc"])


@pytest.mark.parametrize("target", TARGETS)
def test_messages_of_any_size_pass_and_statics_persist(build, target):
    program = build(target, "", ECHO)
    data = np.random.default_rng(0).integers(0, 256, MESSAGE_BYTES, np.uint8)
    assert program.call(0, data.tobytes()) == (data + 1).tobytes()
    assert program.call(0) == b""
    assert program.call(0, b"\x07\x0a\x17") == b"\x0a\x0d\x1a"
    with pytest.raises(ValueError, match="at most"):
        program.call(0, bytes(MESSAGE_BYTES + 1))
    with pytest.raises(StapesError, match="more than a message holds"):
        program.call(MESSAGE_BYTES + 1)
    with pytest.raises(StapesError, match="no longer running"):
        program.call(0)


@either_compiler
@pytest.mark.parametrize("target", TARGETS)
def test_the_compiler_runtime_is_linked(build, target, own):
    source = work("return (uint32_t)((uint64_t)n * 0x123456789u / (n + 7u));")
    program = build(target, source, compiler=compiler_for(target, own))
    assert number(program.call(99_999)) == 99_999 * 0x123456789 // 100_006 % 2**32


@pytest.mark.parametrize("target", ["portable", "cortex-m4"])
def test_odd_paths(tmp_path, monkeypatch, target):
    monkeypatch.chdir(tmp_path)
    folder = Path("-it's a, $b; é")
    (folder / "-inc").mkdir(parents=True)
    (folder / "-inc" / "echo.h").write_text(ECHO)
    (folder / "-o x.c").write_text('#include "echo.h"\n')
    with build_program([], [folder / "-o x.c"], [folder / "-inc"], all_targets()[target], folder) as program:
        assert program.call(0, b"a") == b"b"


@pytest.mark.parametrize("target", ["portable", "cortex-m4"])
def test_a_warning_is_an_error_unless_flags_allow_it(build, target):
    source = work("uint8_t low = n; return low;")
    with pytest.raises(StapesError, match=r"(?s)product\.c does not compile.*product\.c:2:.*precision"):
        build(target, source)
    assert number(build(target, source, flags=["-Wno-conversion"]).call(0x1234)) == 0x34


@pytest.mark.parametrize("target", ["portable", "cortex-m4"])
def test_a_missing_function_is_named(build, target):
    with pytest.raises(StapesError, match=r"(?s)does not link.*work"):
        build(target, "")
    with pytest.raises(StapesError, match="harness_call"):
        build(target, work("return 0;"), harness="")


def test_a_missing_compiler_is_bad_input(build):
    with pytest.raises(InputError, match="no-such-cc"):
        build("cortex-m4", work("return 0;"), compiler="no-such-cc")


@either_compiler
@pytest.mark.parametrize("target", CORES)
def test_a_loop_that_becomes_memset_is_refused(build, target, own):
    source = work("for (uint32_t i = 0; i < n; i++) ((uint8_t *)in)[i] = 0; return 0;")
    with pytest.raises(StapesError, match=r"product\.c needs \w*mem"):
        build(target, source, compiler=compiler_for(target, own))


def test_flags_that_turn_the_tuned_kernels_off_are_refused(build):
    with pytest.raises(StapesError, match="tuned kernels are off"):
        build("cortex-m33", work("return 0;"), flags=["-mcpu=cortex_m33-dsp"])


@either_compiler
def test_the_sanitizer_reports_file_line_and_cause(build, own):
    source = "\n\n" + work("return (uint32_t)((int32_t)n + 2147483640);")
    program = build("portable", source, sanitize=True, compiler=compiler_for("portable", own))
    assert number(program.call(7)) == 2**31 - 1
    with pytest.raises(StapesError, match="signed integer overflow") as error:
        program.call(8)
    assert "product.c:4" in str(error.value)


def test_a_crash_on_the_host_is_an_error(build):
    with pytest.raises(StapesError, match="the program stopped"):
        build("portable", work("return *(volatile uint32_t *)(uintptr_t)n;")).call(0)


@pytest.mark.parametrize("target", CORES)
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return *(volatile uint32_t *)n;", "a read from a bad address, in work"),
        ("*(volatile uint32_t *)n = 1; return 0;", "a write to a bad address, in work"),
        ("*(volatile uint8_t *)in = 1; return 0;", "a write to read-only memory, in work"),
        ("return ((uint32_t (*)(void))(n + 1))() + 1;", "a jump to a bad address, after a call from work"),
        ("if (!n) __builtin_trap(); return 0;", "an undefined instruction, in work"),
        (
            "volatile uint32_t x = n; return x < 1u << 30 ? work(n + 1, in) ^ x : 0;",
            "stack overflow, in work",
        ),
    ],
)
def test_a_fault_names_its_cause_and_function(build, target, body, message):
    if target == "cortex-m55":  # with no stack left, the core cannot record where it was
        message = message.replace("overflow, in work", "overflow")
    with pytest.raises(StapesError, match=f"{target}: .*{message}"):
        build(target, work(body)).call(0)


def test_only_the_m0plus_faults_on_an_unaligned_word(build):
    source = work("return *(const volatile uint32_t *)(in + n);")
    assert build("cortex-m4", source).call(2, b"abcdef") == b"cdef"
    with pytest.raises(StapesError, match="an unaligned access, in work"):
        build("cortex-m0plus", source).call(2, b"abcdef")


def test_the_m0plus_has_no_dual_mac(build):
    source = work('__asm__ volatile(".inst.w 0xfb200000"); return 0;')
    assert number(build("cortex-m4", source).call(0)) == 0
    with pytest.raises(StapesError, match="an undefined instruction, in work"):
        build("cortex-m0plus", source).call(0)


@pytest.mark.parametrize("target", TARGETS)
def test_an_endless_loop_is_stopped(build, target):
    program = build(target, work("for (;;) {}"))
    program.timeout_s = 0.2
    with pytest.raises(StapesError, match="endless loop" + (", in work" if target in CORES else "")):
        program.call(0)


@pytest.mark.parametrize("target", CORES)
def test_flash_counts_the_product_and_its_runtime_but_not_the_harness(build, target):
    small = build(target, work("return n;")).flash_bytes
    assert 0 < small <= 4
    assert build(target, work("return n;"), ECHO).flash_bytes == small
    assert build(target, "const uint8_t table[1000] = {1};" + work("return n;")).flash_bytes == small + 1000
    assert build(target, work("return (uint32_t)(0x123456789abcu / n);")).flash_bytes > 200


def test_each_target_says_what_runs_it():
    assert describe_engine(all_targets()["portable"]).endswith("on this machine")
    assert "unicorn 2." in describe_engine(all_targets()["rv32imc"])


def test_without_qemu_the_m55_says_how_to_get_it(build, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs QEMU" in describe_engine(all_targets()["cortex-m55"])
    with pytest.raises(StapesError, match="apt install qemu-system-arm"):
        build("cortex-m55", work("return 0;"))

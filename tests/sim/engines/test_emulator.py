"""Counts against assembly whose cost is worked out in the margin."""

import pytest

from stapes.generator.errors import StapesError

THUMB = ".syntax unified\n.thumb\n"
EACH_BYTE = """\
#include <stddef.h>
#include <stdint.h>
uint32_t work(uint32_t n, const uint8_t *in);
size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out) {
    for (size_t i = 0; i < size; i++) {
        out[i] = (uint8_t)work(in[i], in);
        if (command) {
            volatile uint8_t *deep = __builtin_alloca(command);
            deep[0] = 1;
            break;
        }
    }
    return size;
}
"""


@pytest.fixture
def assemble(build):
    def start(target, body):
        head = (
            THUMB * target.startswith("cortex") + ".text\n.balign 1024\n.global work\n.type work, %function\n"
        )
        return build(target, f"{head}work:\n{body}\n.size work, . - work", EACH_BYTE, suffix=".S")

    return start


def costs(program, *arguments):
    measured = program.measure("work", 0, bytes(arguments))
    return list(zip(measured.instructions.tolist(), measured.cycles.tolist(), strict=True))


def test_m0plus(assemble):
    body = """
        push {r4, r5, lr}   // 4
    1:  ldr r2, [r1]        // 2
        ldr r3, [r1, #4]    // 2
        muls r2, r3, r2     // 1
        subs r0, #1         // 1
        bne 1b              // 1, +1 if taken
        ldm r1!, {r2, r3}   // 3
        bl 2f               // 3
        pop {r4, r5, pc}    // 6
    2:  str r4, [sp]        // 2
        bx lr               // 2
    """
    assert costs(assemble("cortex-m0plus", body), 1, 10) == [(6 + 5 * n, 19 + 8 * n) for n in (1, 10)]


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m7", "cortex-m33"])
def test_m4_and_the_cores_that_it_stands_in_for(assemble, target):
    body = """
        push {r4, r5, lr}       // 4
        sub sp, #8              // 1
        movs r5, #0             // 1
    1:  ldr r2, [r1]            // 2
        ldrsh r3, [r1, #4]      // 1, after a load
        smlad r4, r2, r3, r4    // 1
        ldrd r2, r3, [r1]       // 3
        str r1, [sp]            // 1
        str r1, [sp, r5]        // 2
        ldr r2, [sp]            // 2
        ldr r2, [r2]            // 2, since it needs the load before
        subs r0, #1             // 1
        bne 1b                  // 1, +2 if taken
        udiv r0, r0, r1         // 7
        b 2f                    // 3, though it goes nowhere
    2:  add sp, #8              // 1
        pop {r4, r5, pc}        // 6
    """
    assert costs(assemble(target, body), 1, 10) == [(7 + 10 * n, 21 + 18 * n) for n in (1, 10)]


def test_rv32(assemble):
    body = """
    1:  lw a2, 0(a1)        // 2; the loop starts at the entry, but is one call
        lh a3, 4(a1)        // 2
        mul a2, a2, a3      // 1
        sw a2, -4(sp)       // 1
        addi a0, a0, -1     // 1
        bnez a0, 1b         // 1, +2 if taken
        divu a0, a0, a1     // 34
        j 2f                // 3
    2:  ret                 // 3
    """
    assert costs(assemble("rv32imc", body), 1, 10) == [(3 + 6 * n, 38 + 10 * n) for n in (1, 10)]


@pytest.mark.parametrize("padding", [0, *range(506, 513)])
def test_it_blocks_count_whole_even_across_a_page(assemble, padding):
    body = f"""
        .rept {padding}
        nop
        .endr
        cmp r0, #1
        itete eq
        moveq r0, #10
        movne r0, #20
        addeq r0, #1
        addne r0, #2
        it eq
        bxeq lr
        adds r0, #100
        bx lr
    """
    program = assemble("cortex-m4", body)
    assert program.measure("work", 0, b"\1\2").reply == program.call(0, b"\1\2") == bytes([11, 122])
    assert costs(program, 1, 2) == [(padding + 8, padding + 10), (padding + 10, padding + 12)]


@pytest.mark.parametrize("target", ["cortex-m4", "rv32imc"])
def test_counts_do_not_depend_on_what_ran_before(assemble, target):
    program = assemble(target, ".rept 3000\nnop\n.endr\n" + ("ret" if target == "rv32imc" else "bx lr"))
    for _ in range(2):
        program.call(0, b"\0")
        assert costs(program, 0, 0) == [(3001, 3003)] * 2
    assert costs(program) == []


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_recursion_is_part_of_one_call(assemble, target):
    body = """
        push {r4, lr}
        subs r0, #1
        it ne
        blne work
        pop {r4, pc}
    """
    measured = assemble(target, body).measure("work", 0, b"\5\3")
    assert measured.instructions.tolist() == [25, 15]
    assert measured.stack_bytes == 40


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_the_stack_is_the_functions_own(assemble, target):
    program = assemble(target, "push {r4, r5, r6, lr}\npop {r4, r5, r6, pc}")
    for _ in range(2):
        assert program.measure("work", 4000, b"\0").stack_bytes == 16
    assert assemble(target, "bx lr").measure("work", 4000, b"\0").stack_bytes == 0


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m55", "rv32imc"])
def test_the_entry_point_can_be_measured_but_an_unknown_function_cannot(assemble, target):
    program = assemble(target, "ret" if target == "rv32imc" else "bx lr")
    (short,), (long,) = (program.measure("harness_call", 0, bytes(n)).instructions for n in (1, 50))
    assert long > short + 100
    with pytest.raises(StapesError, match="absent is not in the program"):
        program.measure("absent", 0)


@pytest.mark.parametrize(
    ("target", "access", "aligned", "unaligned"),
    [
        ("cortex-m4", "ldrd r2, r3, [r1, #8]", 4, 2),
        ("cortex-m4", "mov ip, r1\nldrd r2, r3, [ip], #8", 4, 1),
        ("cortex-m7", "ldm r1!, {r2, r3}", 4, 2),
        ("cortex-m33", "add r0, sp\nsubs r0, #16\nstmdb r0, {r2, r3}", 4, 2),
        ("cortex-m4", "cmp r0, #2\nit ne\nldrdne r2, r3, [r1]", 2, 6),
        ("cortex-m55", "ldrd r2, r3, [r1, #8]", 4, 2),
        ("rv32imc", "lw a2, 0(a1)", 4, 2),
        ("rv32imc", "lw t0, 18(a1)", 2, 4),
        ("rv32imc", "lhu a2, -1(a1)", 3, 2),
        ("rv32imc", "add a0, a0, sp\nsh a2, -32(a0)", 2, 1),
    ],
)
def test_measuring_catches_unaligned_accesses_that_a_chip_refuses(
    assemble, target, access, aligned, unaligned
):
    program = assemble(
        target, f"add a1, a1, a0\n{access}\nret" if target == "rv32imc" else f"add r1, r0\n{access}\nbx lr"
    )
    assert len(costs(program, aligned, aligned)) == 2
    with pytest.raises(StapesError, match="an unaligned access, in work"):
        costs(program, aligned, unaligned)


@pytest.mark.parametrize("target", ["cortex-m55"])
def test_qemu_counts_each_instruction_and_estimates_cycles_from_them(assemble, target):
    body = """
        push {r4, lr}
        dls lr, r0
    1:  vldrh.u16 q0, [r1]
        cmp r0, #1
        it eq
        moveq r4, #0
        le lr, 1b
        pop {r4, pc}
    """
    program, turns = assemble(target, body), range(1, 256)
    assert costs(program, *turns) == [(3 + 5 * n, 6 + 10 * n) for n in turns]
    assert program.call(0, b"\7") == b"\7"
    assert costs(program) == []


@pytest.mark.parametrize("target", ["cortex-m55"])
def test_a_counted_function_gets_the_arguments_on_its_callers_stack(build, target):
    source = """
        __attribute__((noinline))
        uint32_t six(uint32_t a, uint32_t b, uint32_t c, uint32_t d, uint32_t e, uint32_t f)
        { return a + b + c + d + 10 * e + 100 * f; }
        uint32_t work(uint32_t n, const uint8_t *in) { return six(n, n, n, n, in[0], in[1]); }
    """
    assert build(target, source).measure("six", 1, b"\2\1").reply == bytes([124, 0, 0, 0])

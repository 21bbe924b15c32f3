"""The FIR's inner loop for Armv6-M. `cortex-m0plus/fir.h.j2` explains it."""

from collections.abc import Callable

from .fir_plan import Assembly, Core, Passes, Routine, Unroll, Unrolling, routines, split_block

# For each pair of outputs: the even one's own sum, the odd one's, and the sum that they share.
_SUMS = (("r8", "r9", "r10"), ("r11", "r12", "lr"))


def _constant(asm: Assembly, register: str, value: int, comment: str) -> None:
    """Set a register to a multiple of 4 without a literal pool, which execute-only flash cannot read."""
    if value < 256:
        asm(f"movs {register}, #{value}", comment)
        return
    asm(f"movs {register}, #{value >> 4}", comment)
    asm(f"lsls {register}, {register}, #4")
    if value & 15:
        asm(f"adds {register}, #{value & 15}")


def _branch_unless_equal(asm: Assembly, label: int) -> None:
    """A conditional branch reaches back only 256 bytes."""
    asm("beq 9f")
    asm(f"b {label}b")
    asm.label(9)


def _walk_taps(asm: Assembly, loop: Unrolling, index: str, write_step: Callable[[str], None]) -> None:
    """Write the steps, each given the instruction that takes a product into its sum."""
    for step in [*loop.head, *loop.body]:
        if loop.turns and step == loop.body.start:
            asm.label(2)
        asm.comment(f"taps {2 * step} and {2 * step + 1}")
        write_step("add" if step else "mov")
    if loop.turns:
        asm(f"cmp {index}, #0")
        _branch_unless_equal(asm, 2)


def _one_output(steps: int, passes: Passes, unroll: Unroll) -> Assembly:
    """Loads whole words, two at a time. A window that starts in the middle of one has a walk of its own."""
    asm, loop = Assembly(), unroll(steps, 8 if passes.is_remainder else 17, 2)

    def product(spent: str, kept: str) -> None:
        asm(f"muls {spent}, {kept}, {spent}")
        asm(f"add r12, {spent}")

    def write(section: range, straddles: bool) -> None:
        for start in section[::2]:
            words = list(zip(range(start, section.stop), [("r2", "r4"), ("r3", "r5")], strict=False))
            asm.comment(f"taps {2 * start} to {2 * (start + len(words)) - 1}")
            asm("ldm r0!, {r2, r3}" if len(words) == 2 else "ldm r0!, {r2}")
            asm("ldm r1!, {r4, r5}" if len(words) == 2 else "ldm r1!, {r4}")
            for _, (x, h) in words:
                if not straddles:
                    asm(f"sxth r6, {x}")
                asm(f"sxth r7, {h}")
                product("r7", "r6")
                asm(f"sxth r7, {x}" if straddles else f"asrs r7, {x}, #16")
                asm(f"asrs {h}, {h}, #16")
                product("r7", h)
                if straddles:
                    asm(f"asrs r6, {x}, #16")

    def walk(straddles: bool) -> None:
        write(loop.head, straddles)
        if loop.turns:
            asm.label(2)
            write(loop.body, straddles)
            asm("cmp r1, lr")
            _branch_unless_equal(asm, 2)
        asm("mov r6, r12")
        asm("pop {r2}")
        asm("str r6, [r2]")
        asm("pop {r4-r7, pc}")

    asm.comment("samples: r2 r3; taps: r4 r5; the end of the taps: lr; sum: r12")
    asm("push {r2, r4-r7, lr}")
    if loop.turns:
        _constant(asm, "r3", 4 * steps, "bytes of taps")
        asm("adds r3, r1, r3")
        asm("mov lr, r3")
    asm("movs r3, #0")
    asm("mov r12, r3")
    asm("lsls r2, r0, #31", "bit 1 of the address, into C")
    asm("bcc 1f")
    asm("b 3f")
    asm.label(1)
    walk(straddles=False)
    asm.label(3)
    asm("ldrsh r6, [r0, r3]", "each word now ends with the first sample of the next step")
    asm("adds r0, #2")
    walk(straddles=True)
    return asm


def _four_outputs(steps: int, passes: Passes, unroll: Unroll) -> Assembly:
    """Compute four outputs a pass, and store `passes.width` of them."""
    asm = Assembly()
    (even0, odd0, shared0), (even1, odd1, shared1) = _SUMS

    def step(accumulate: str) -> None:
        def product(spent: str, kept: str, total: str) -> None:
            asm(f"muls {spent}, {kept}, {spent}")
            asm(f"{accumulate} {total}, {spent}")

        asm("ldrsh r6, [r1, r2]", "h0")
        asm("adds r2, #2")
        asm("ldrsh r7, [r1, r2]", "h1")
        product("r3", "r6", even0)
        asm("adds r3, r5, r4", "x2")
        product("r5", "r7", odd0)
        asm("adds r5, r6, r7", "h0 + h1")
        product("r4", "r5", shared0)
        asm("ldrsh r4, [r0, r2]", "x3")
        asm("adds r2, #2")
        product("r5", "r4", shared1)
        asm("subs r3, r3, r4", "x2 - x3")
        product("r6", "r3", even1)
        asm("ldrsh r5, [r0, r2]")
        asm("subs r5, r5, r4", "x4 - x3")
        product("r7", "r5", odd1)

    asm.comment("ends of the window and taps: r0 r1; index: r2; sums: r8-r12 lr")
    asm("push {r4-r7, lr}")
    for low, high in zip(range(4, 8), range(8, 12), strict=True):
        asm(f"mov r{low}, r{high}")
    _constant(asm, "r3", 4 * steps, "bytes of taps")
    asm("adds r1, r1, r3")
    asm("adds r3, #4")
    asm("adds r0, r0, r3")
    asm("push {r2-r7}", "out, the index of x0 negated, r8-r11")
    if passes.count > 1:
        _constant(asm, "r4", 4 * passes.width * passes.count, "bytes of out")
        asm("adds r4, r2, r4")
        asm("push {r4}", "the end of out")
        asm.label(1)
    out = 4 if passes.count > 1 else 0
    asm(f"ldr r2, [sp, #{out + 4}]")
    asm("rsbs r2, r2, #0")
    asm("ldrsh r3, [r0, r2]")
    asm("adds r2, #2")
    asm("ldrsh r4, [r0, r2]", "x1")
    asm("adds r2, #2")
    asm("ldrsh r5, [r0, r2]")
    asm("subs r3, r3, r4", "x0 - x1")
    asm("subs r5, r5, r4", "x2 - x1")
    _walk_taps(asm, unroll(steps, 9 if passes.is_remainder else 17, 1), "r2", step)
    asm.comment("each output is its own sum plus its pair's")
    for n in range(passes.width):
        asm(f"mov r{4 + n}, {_SUMS[n // 2][n % 2]}")
        asm(f"add r{4 + n}, {_SUMS[n // 2][2]}")
    asm(f"ldr r2, [sp, #{out}]")
    asm(f"stm r2!, {{r4-r{3 + passes.width}}}")
    if passes.count > 1:
        asm.comment("the next pass")
        asm(f"str r2, [sp, #{out}]")
        asm(f"adds r0, #{2 * passes.width}")
        asm("ldr r3, [sp]")
        asm("cmp r2, r3")
        _branch_unless_equal(asm, 1)
    asm(f"add sp, #{out + 8}")
    asm("pop {r4-r7}")
    for low, high in zip(range(4, 8), range(8, 12), strict=True):
        asm(f"mov r{high}, r{low}")
    asm("pop {r4-r7, pc}")
    return asm


def _routine(steps: int, passes: Passes, unroll: Unroll) -> Assembly:
    return _one_output(steps, passes, unroll) if passes.width == 1 else _four_outputs(steps, passes, unroll)


def _plan(steps: int, block: int, _round_bits: int, unroll: Unroll) -> list[Routine]:
    return routines(_routine, steps, split_block(block, 4), unroll)


CORE = Core("targets/cortex-m0plus/fir.h.j2", _plan)

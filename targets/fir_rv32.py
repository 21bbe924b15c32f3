"""The FIR's inner loop for RV32IM. `rv32imc/fir.h.j2` explains it."""

from collections.abc import Callable, Iterator
from math import ceil

from .fir_plan import Assembly, Core, Passes, Routine, Unroll, Unrolling, routines, split_block

# a0: window, a1: taps, a2: out, or where the loop ends. Those that need no saving come first.
_SCRATCH = ("a3", "a4", "a5", "a6", "a7", *(f"t{n}" for n in range(7)))
_PRESERVED = (*(f"s{n}" for n in range(1, 12)), "s0", "ra")


def _take(free: Iterator[str], count: int) -> list[str]:
    return [next(free) for _ in range(count)]


def _walk_taps(
    asm: Assembly, loop: Unrolling, write_step: Callable[[int], None], window: str, taps: str, end: str
) -> None:
    for step in [*loop.head, *loop.body]:
        if loop.turns and step == loop.body.start:
            asm(f"addi {end}, {taps}, {loop.advance_bytes}", f"{loop.turns} turns")
            asm.label(2)
        asm.comment(f"taps {2 * step} and {2 * step + 1}")
        write_step(step)
    if loop.turns:
        asm(f"addi {window}, {window}, {4 * len(loop.body)}")
        asm(f"addi {taps}, {taps}, {4 * len(loop.body)}")
        asm(f"bne {taps}, {end}, 2b")


def _one_output(steps: int, passes: Passes, unroll: Unroll) -> Assembly:
    asm = Assembly(inline_with=("a4", "a5", "t0", "t1", "t2"))

    def write_step(step: int) -> None:
        asm(f"lh a4, {4 * step}(%[x])")
        asm(f"lh t0, {4 * step}(%[h])")
        asm(f"lh a5, {4 * step + 2}(%[x])")
        asm(f"lh t1, {4 * step + 2}(%[h])")
        asm("mul a4, a4, t0")
        asm("mul a5, a5, t1")
        if step:
            asm("add %[sum], %[sum], a4")
        asm(f"add %[sum], {'%[sum]' if step else 'a4'}, a5")

    _walk_taps(asm, unroll(steps, 16 if passes.is_remainder else 32, 1), write_step, "%[x]", "%[h]", "t2")
    return asm


def _output_pairs(steps: int, passes: Passes, unroll: Unroll) -> Assembly:
    """Compute whole pairs of outputs a pass, and store `passes.width` of them."""
    pairs = ceil(passes.width / 2)
    kept = max(pairs - 1, 1)  # the newest operand takes the oldest one's register
    free = iter(_SCRATCH + _PRESERVED)
    h0, h1, spare, x_even = _take(free, 4)
    middles, befores, afters = (_take(free, kept) for _ in range(3))
    shared, evens, odds = (_take(free, pairs) for _ in range(3))
    unused = set(free)
    saved = [register for register in _PRESERVED if register not in unused]
    frame_bytes = 16 * ceil((8 + 4 * len(saved)) / 16)
    loop = unroll(steps, (24 if passes.is_remainder else 56) // pairs, kept)
    asm = Assembly()

    def load_middle(pair: int) -> None:
        asm(f"lh {middles[pair % kept]}, {4 * pair + 2}(a0)", "x1")

    def load_before(pair: int) -> None:
        asm(f"sub {befores[pair % kept]}, {x_even}, {middles[pair % kept]}", "x0 - x1")
        asm(f"lh {x_even}, {4 * pair + 4}(a0)")

    def load_after(pair: int) -> None:
        asm(f"sub {afters[pair % kept]}, {x_even}, {middles[pair % kept]}", "x2 - x1")

    def multiply(
        step: int, tap: str, operands: list[str], sums: list[str], load: Callable[[int], None]
    ) -> None:
        for n, total in enumerate(sums):
            newest = n == pairs - 1
            if newest:
                load(step + n)
            # The oldest operand is spent by its product, and the tap by the newest.
            product = tap if newest else operands[step % kept]
            asm(f"mul {product if step else total}, {operands[(step + n) % kept]}, {tap}")
            if step:
                asm(f"add {total}, {total}, {product}")

    def write_step(step: int) -> None:
        asm(f"lh {h0}, {4 * step}(a1)")
        asm(f"lh {h1}, {4 * step + 2}(a1)")
        asm(f"add {spare}, {h0}, {h1}", "h0 + h1")
        multiply(step, spare, middles, shared, load_middle)
        multiply(step, h0, befores, evens, load_before)
        multiply(step, h1, afters, odds, load_after)

    asm.comment(f"sums of even outputs: {' '.join(evens)}; odd: {' '.join(odds)}; shared: {' '.join(shared)}")
    asm(f"addi sp, sp, -{frame_bytes}")
    for slot, register in enumerate(saved):
        asm(f"sw {register}, {8 + 4 * slot}(sp)")
    if passes.count > 1:
        asm(f"addi {spare}, a2, {4 * passes.width * passes.count}")
        asm(f"sw {spare}, 4(sp)", "the end of out")
        asm.label(1)
    if loop.turns:
        asm("sw a2, 0(sp)", "out")
    asm(f"lh {x_even}, 0(a0)")
    for pair in range(pairs - 1):
        load_middle(pair)
        load_before(pair)
        load_after(pair)
    _walk_taps(asm, loop, write_step, "a0", "a1", "a2")
    asm.comment("each output is its own sum plus its pair's")
    if loop.turns:
        asm("lw a2, 0(sp)")
    for n in range(passes.width):
        asm(f"add {spare}, {(odds if n % 2 else evens)[n // 2]}, {shared[n // 2]}")
        asm(f"sw {spare}, {4 * n}(a2)")
    if passes.count > 1:
        asm.comment("the next pass")
        asm(f"lw {spare}, 4(sp)")
        asm(f"addi a0, a0, {2 * passes.width - loop.advance_bytes}")
        if loop.turns:
            asm(f"addi a1, a1, {-loop.advance_bytes}")
        asm(f"addi a2, a2, {4 * passes.width}")
        asm(f"bne a2, {spare}, 1b")
    for slot, register in enumerate(saved):
        asm(f"lw {register}, {8 + 4 * slot}(sp)")
    asm(f"addi sp, sp, {frame_bytes}")
    asm("ret")
    return asm


def _routine(steps: int, passes: Passes, unroll: Unroll) -> Assembly:
    return _one_output(steps, passes, unroll) if passes.width == 1 else _output_pairs(steps, passes, unroll)


def _plan(steps: int, block: int, _round_bits: int, unroll: Unroll) -> list[Routine]:
    return routines(_routine, steps, split_block(block, 8), unroll)


CORE = Core("targets/rv32imc/fir.h.j2", _plan)

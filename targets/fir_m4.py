"""The FIR's inner loop for cores with a dual MAC. `cortex-m4/fir.h.j2` explains it."""

from math import lcm

from .fir_plan import Assembly, Core, Passes, Routine, Unroll, split_block

# r0: window, r1: taps, r2: out, or the loop's count. Operands come first: their loads are then 16-bit.
_FREE = ("r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "lr")
_CODE_BYTES = 850


def _one_output(steps: int, unroll: Unroll) -> Assembly:
    loop = unroll(steps, _CODE_BYTES // 12, 2)
    asm = Assembly(inline_with=("r4", "r5", "r6", "r12", *(["r8", "cc"] if loop.turns else [])))

    def write(section: range) -> None:
        for start in section[::2]:  # two steps at a time, so that their loads overlap
            group = list(zip(range(start, section.stop), [("r4", "r5"), ("r6", "r12")], strict=False))
            for step, (x, h) in group:
                asm(f"ldr {x}, [%[x], #{4 * step}]")
                asm(f"ldr {h}, [%[h], #{4 * step}]")
            for step, (x, h) in group:
                asm(f"smlad %[sum], {x}, {h}, %[sum]" if step else f"smuad %[sum], {x}, {h}")

    write(loop.head)
    if loop.turns:
        asm(f"mov r8, #{loop.turns}", "turns")
        asm.label(2)
        write(loop.body)
        asm(f"addw %[x], %[x], #{4 * len(loop.body)}")
        asm(f"addw %[h], %[h], #{4 * len(loop.body)}")
        asm("subs r8, #1")
        asm("bne 2b")
    return asm


def _write_passes(
    asm: Assembly, steps: int, passes: Passes, round_bits: int, follows: bool, unroll: Unroll
) -> int:
    """Returns the registers that it takes. If more passes follow, it leaves r0 to r2 ready for them."""
    width, out_bytes = passes.width, 2 if round_bits else 4
    reach = (width - 1) // 2  # sample words that a step needs beyond its first
    batch = 1 if width > 4 else 2  # steps whose loads run back to back, as registers allow
    free = iter(_FREE)
    samples = [next(free) for _ in range(reach + batch)]
    taps = [next(free) for _ in range(batch + 1)]
    sums = [next(free) for _ in range(width)]
    loop = unroll(steps, _CODE_BYTES // (4 * width + 9), lcm(len(samples), len(taps)))

    def x(word: int) -> str:
        return samples[word % len(samples)]

    def h(word: int) -> str:
        return taps[word % len(taps)]

    def multiply(step: int) -> None:
        if step and width > 1:
            asm(f"pkhbt {h(step - 1)}, {h(step)}, {h(step - 1)}")
        for n, total in enumerate(sums):
            word = x(step + n // 2)
            if step == 0 and round_bits:
                asm(f"{'smlabt' if n % 2 else 'smlad'} {total}, {h(0)}, {word}, {sums[-1]}")
            elif step == 0:
                asm(f"{'smulbt' if n % 2 else 'smuad'} {total}, {h(0)}, {word}")
            elif n % 2:
                asm(f"smladx {total}, {h(step - 1)}, {word}, {total}")
            else:
                asm(f"smlad {total}, {h(step)}, {word}, {total}")

    def write(section: range) -> None:
        for start in section[::batch]:
            group = range(start, min(start + batch, section.stop))
            asm.comment(f"taps {2 * start} to {2 * group.stop - 1}")
            for word in range(start + reach if start else 0, group.stop + reach):
                asm(f"ldr {x(word)}, [r0, #{4 * word}]")
            for step in group:
                asm(f"ldr {h(step)}, [r1, #{4 * step}]")
            for step in group:
                multiply(step)

    asm.comment(f"samples: {' '.join(samples)}; taps: {' '.join(taps)}; sums: {' '.join(sums)}")
    if passes.count > 1:
        asm(f"addw r3, r2, #{out_bytes * width * passes.count}")
        asm("str r3, [sp, #4]", "the end of out")
        asm.label(1)
    if round_bits:
        asm(f"mov {sums[-1]}, #{1 << round_bits - 1}", "each sum starts at one half")
    write(loop.head)
    if loop.turns:
        asm("str r2, [sp]", "out")
        asm(f"movs r2, #{loop.turns}", "turns")
        asm.label(2)
        write(loop.body)
        asm(f"addw r0, r0, #{4 * len(loop.body)}")
        asm(f"addw r1, r1, #{4 * len(loop.body)}")
        asm("subs r2, #1")
        asm("bne 2b")
        asm("ldr r2, [sp]")
    if width > 1:
        asm.comment("the odd outputs still lack the last tap")
    if width % 2 == 0:
        asm(f"ldr {x(steps + reach)}, [r0, #{4 * (steps + reach) - loop.advance_bytes}]")
    if passes.count > 1:
        asm(f"ldr {h(steps)}, [sp, #4]")
    for n in range(1, width, 2):
        asm(f"smlatb {sums[n]}, {h(steps - 1)}, {x(steps + n // 2)}, {sums[n]}")
    for total in sums if round_bits else ():
        asm(f"ssat {total}, #16, {total}, asr #{round_bits}")
        asm(f"strh {total}, [r2], #2")
    if not round_bits:
        asm(f"stm r2!, {{{', '.join(sums)}}}" if width > 1 else f"str {sums[0]}, [r2]")
    if passes.count > 1 or follows:
        asm.comment("the next pass")
        if loop.turns:
            asm(f"subw r0, r0, #{loop.advance_bytes - 2 * width}")
            asm(f"subw r1, r1, #{loop.advance_bytes}")
        else:
            asm(f"adds r0, #{2 * width}")
    if passes.count > 1:
        asm(f"cmp r2, {h(steps)}")
        asm("bne 1b")
    return len(samples + taps + sums)


def _plan(steps: int, block: int, round_bits: int, unroll: Unroll) -> list[Routine]:
    if block == 1:
        return [Routine(0, 0, _one_output(steps, unroll))]
    split, body, asm = split_block(block, 6), Assembly(), Assembly()
    used = max(
        _write_passes(body, steps, passes, round_bits, passes is not split[-1], unroll) for passes in split
    )
    saved = ", ".join(register for register in _FREE[1:used] if register not in ("r12", "lr"))
    asm(f"push {{{saved}, lr}}")
    asm("sub sp, #8")
    asm.lines += body.lines
    asm("add sp, #8")
    asm(f"pop {{{saved}, pc}}")
    return [Routine(0, block - 1, asm, rounds=round_bits > 0)]


CORE = Core("targets/cortex-m4/fir.h.j2", _plan, samples_a_move=2)

"""The FIR's inner loop for cores with a dual MAC. `cortex-m4/fir.h.j2` explains it."""

from math import lcm

from .fir_plan import Assembly, Core, Passes, split_block, unroll

# r0: window, r1: taps, r2: out, or the loop's count. Operands come first: their loads are then 16-bit.
_FREE = ("r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "lr")
_CODE_BYTES = 850


def _one_output(steps: int) -> Assembly:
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


def _routine(steps: int, passes: Passes) -> Assembly:
    if passes.width == 1:
        return _one_output(steps)
    width = passes.width
    reach = (width - 1) // 2  # sample words that a step needs beyond its first
    batch = 1 if width > 4 else 2  # steps whose loads run back to back, as registers allow
    free = iter(_FREE)
    samples = [next(free) for _ in range(reach + batch)]
    taps = [next(free) for _ in range(batch + 1)]
    sums = [next(free) for _ in range(width)]
    loop = unroll(steps, _CODE_BYTES // (4 * width + 9), lcm(len(samples), len(taps)))
    asm = Assembly()

    def x(word: int) -> str:
        return samples[word % len(samples)]

    def h(word: int) -> str:
        return taps[word % len(taps)]

    def multiply(step: int) -> None:
        if step:
            asm(f"pkhbt {h(step - 1)}, {h(step)}, {h(step - 1)}")
        for n, total in enumerate(sums):
            word = x(step + n // 2)
            if step == 0:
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

    spilled = ["r2", "r3"] if loop.turns or passes.count > 1 else []
    used = samples + taps + sums
    saved = ", ".join(spilled + [r for r in used if r not in ("r3", "r12", "lr")])
    asm.comment(f"samples: {' '.join(samples)}; taps: {' '.join(taps)}; sums: {' '.join(sums)}")
    if passes.count > 1:
        asm(f"addw r3, r2, #{4 * width * passes.count}", "the end of out")
    asm(f"push {{{saved}, lr}}")
    if passes.count > 1:
        asm.label(1)
    write(loop.head)
    if loop.turns:
        asm(f"movs r2, #{loop.turns}", "turns")
        asm.label(2)
        write(loop.body)
        asm(f"addw r0, r0, #{4 * len(loop.body)}")
        asm(f"addw r1, r1, #{4 * len(loop.body)}")
        asm("subs r2, #1")
        asm("bne 2b")
    asm.comment("the odd outputs still lack the last tap")
    if width % 2 == 0:
        asm(f"ldr {x(steps + reach)}, [r0, #{4 * (steps + reach) - loop.advance_bytes}]")
    if loop.turns:
        asm("ldr r2, [sp]", "out")
    for n in range(1, width, 2):
        asm(f"smlatb {sums[n]}, {h(steps - 1)}, {x(steps + n // 2)}, {sums[n]}")
    asm(f"stm r2!, {{{', '.join(sums)}}}")
    if passes.count > 1:
        asm.comment("the next pass")
        if loop.turns:
            asm("str r2, [sp]")
            asm(f"subw r0, r0, #{loop.advance_bytes - 2 * width}")
            asm(f"subw r1, r1, #{loop.advance_bytes}")
        else:
            asm(f"adds r0, #{2 * width}")
        asm("ldr r3, [sp, #4]")
        asm("cmp r2, r3")
        asm("bne 1b")
    asm(f"pop {{{saved}, pc}}")
    return asm


CORE = Core("targets/cortex-m4/fir.h.j2", lambda block: split_block(block, 6), _routine, samples_a_move=2)

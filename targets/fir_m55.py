"""The FIR's inner loop for Helium. `cortex-m55/fir.h.j2` explains it."""

from dataclasses import replace
from math import ceil

from .fir_plan import Assembly, Core, Passes, split_block, unroll

_LANES = 8
# r1: taps, r3: window, r5: out, r7: the end of out, r9: the loop's count, r11: the passes left in a group.
_SUMS = ("r0", "r2", "r4", "r6", "r8", "r10", "r12", "lr")
_MAX_VECTORS = 16  # of taps, written out


def _split(block: int) -> list[Passes]:
    """Groups of four or two rows of outputs, and then what is left in passes of one row."""
    width = _LANES * (2 if block % (4 * _LANES) else 4)
    count, rest = divmod(block, width)
    narrow = split_block(rest, len(_SUMS)) if rest else []
    return [Passes(0, width, count)] * (count > 0) + [
        replace(p, first=block - rest + p.first) for p in narrow
    ]


def _dot_product(vectors: int) -> Assembly:
    asm = Assembly(inline_with=("q0", "q1", "r12"))
    for vector in range(vectors):
        asm("vldrh.u16 q0, [%[x]], #16")
        asm("vldrh.u16 q1, [%[h]], #16")
        asm(f"vmladav{'a' * (vector > 0)}.s16 r12, q0, q1")
    asm("mov %[sum], r12")
    return asm


def _routine(steps: int, passes: Passes) -> Assembly:
    vectors, lacking = ceil(2 * steps / _LANES), -2 * steps % _LANES
    if passes.width == 1 and not lacking and vectors <= 2 * _MAX_VECTORS:
        return _dot_product(vectors)
    rows = ceil(passes.width / _LANES)
    columns = passes.width // rows**2  # consecutive outputs of a row, in one pass
    sums = [_SUMS[row * columns : (row + 1) * columns] for row in range(rows)]
    # Each row starts a vector after the one before, so the loop can begin only once all have.
    ramp = min(rows, vectors) - 1
    loop = unroll(vectors - ramp, _MAX_VECTORS // (2 if passes.is_remainder else 1), rows)
    written = ramp + len(loop.head) + len(loop.body)
    again = passes.count * rows > 1
    asm = Assembly()

    def load(register: str, address: str, masked: bool) -> None:
        if masked:
            asm("vpst")
        asm(f"vldrh{'t' * masked}.u16 {register}, {address}")

    def write(vector: int) -> None:
        """One vector of samples for each column, which row r meets with the taps' vector - r."""
        if vector < written:
            load(f"q{1 + vector % rows}", "[r1], #16", lacking > 0 and vector == 0)
        for column in reversed(range(columns)):
            # The state holds enough before the window for the masked lanes, unless the taps are two.
            load("q0", f"[r3, #{2 * column}]" if column else "[r3], #16", steps == 1)
            for row in range(rows):
                if 0 <= (tap := vector - row) < written:
                    asm(f"vmladav{'a' * (tap > 0)}.s16 {sums[row][column]}, q0, q{1 + tap % rows}")

    saved = "r4-r11" if columns * rows > 2 or loop.turns else "r4, r5"
    asm(f"push {{{saved}, lr}}")
    if rows == 4:
        asm("vpush {d8, d9}")
    asm("mov r3, r0")
    asm("mov r5, r2")
    if lacking:
        asm.comment(f"the first vector starts {lacking} places early, and those lanes load as zeros")
        asm(f"subs r3, #{2 * lacking}")
        asm(f"subs r1, #{2 * lacking}")
        asm(f"movw r0, #{0xFFFF << 2 * lacking & 0xFFFF:#x}")
        asm("vmsr p0, r0")
    if passes.count > 1:
        asm(f"addw r7, r5, #{4 * passes.width * passes.count}")
        asm.label(0)
    if rows > 1:
        asm(f"mov r11, #{rows}")
        asm.label(1)
    for vector in range(written + rows - 1):
        if loop.turns and vector == written - len(loop.body):
            asm(f"mov r9, #{loop.turns}", "turns")
            asm.label(2)
        write(vector)
        if loop.turns and vector == written - 1:
            asm("subs r9, #1")
            asm("bne 2b")
    if rows == 1:
        asm(f"stm r5!, {{{', '.join(sums[0])}}}" if columns > 1 else "str r0, [r5]")
    else:
        for row in reversed(range(rows)):
            for column in reversed(range(0, columns, 2)):
                offset = 4 * (_LANES * row + column)
                address = f"[r5, #{offset}]" if offset else f"[r5], #{4 * columns}"
                asm(f"strd {sums[row][column]}, {sums[row][column + 1]}, {address}")
    if again:
        asm.comment("the next pass")
        asm(f"subw r1, r1, #{16 * vectors}")
        asm(f"subw r3, r3, #{16 * (vectors + rows - 1) - 2 * columns}")
    if rows > 1:
        asm("subs r11, #1")
        asm("bne 1b")
    if passes.count > 1:
        if rows > 1:
            asm(f"adds r3, #{2 * _LANES * (rows - 1)}")
            asm(f"adds r5, #{4 * _LANES * (rows - 1)}")
        asm("cmp r5, r7")
        asm("bne 0b")
    if rows == 4:
        asm("vpop {d8, d9}")
    asm(f"pop {{{saved}, pc}}")
    return asm


CORE = Core("targets/cortex-m55/fir.h.j2", _split, _routine, samples_a_move=_LANES)

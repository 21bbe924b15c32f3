"""The FIR's inner loop for Helium. `cortex-m55/fir.h.j2` explains it."""

from dataclasses import replace
from math import ceil

from .fir_plan import Assembly, Core, Passes, Routine, Unroll, routines, split_block

_LANES = 8
# r1: taps, r3: window, r5: out, r7: the end of out, r9: the loop's count, r11: the passes left in a group.
_SUMS = ("r0", "r2", "r4", "r6", "r8", "r10", "r12", "lr")
_MAX_VECTORS = 16  # of taps, written out
_MAX_HELD = 7  # vectors of taps that can stay in registers, beside one of samples


def _split(block: int) -> list[Passes]:
    """Groups of four or two rows of outputs, and then what is left in passes of one row."""
    width = _LANES * (2 if block % (4 * _LANES) else 4)
    count, rest = divmod(block, width)
    narrow = split_block(rest, len(_SUMS)) if rest else []
    return [Passes(0, width, count)] * (count > 0) + [
        replace(p, first=block - rest + p.first) for p in narrow
    ]


def _dot_product(vectors: int) -> Assembly:
    asm = Assembly(inline_with=("q0", "q1"), sum_constraint="Te")
    for vector in range(vectors):
        asm("vldrh.u16 q0, [%[x]], #16")
        asm("vldrh.u16 q1, [%[h]], #16")
        asm(f"vmladav{'a' * (vector > 0)}.s16 %[sum], q0, q1")
    return asm


def _load(asm: Assembly, register: str, address: str, masked: bool) -> None:
    if masked:
        asm("vpst")
    asm(f"vldrh{'t' * masked}.u16 {register}, {address}")


def _mask(asm: Assembly, lacking: int, scratch: str) -> None:
    asm.comment(f"the first vector starts {lacking} places early, and those lanes load as zeros")
    asm(f"movw {scratch}, #{0xFFFF << 2 * lacking & 0xFFFF:#x}")
    asm(f"vmsr p0, {scratch}")


def _held_taps(steps: int, passes: Passes) -> Assembly:
    """For a short filter: the taps are loaded once, and the passes over up to four rows are written out."""
    vectors, lacking = ceil(2 * steps / _LANES), -2 * steps % _LANES
    rows = ceil(passes.width / _LANES)
    columns = min(len(_SUMS) // rows, passes.width)  # consecutive outputs of a row, in one pass
    registers = _SUMS[-rows * columns :]
    window, out = ("r3" if "r0" in registers else "r0"), ("r5" if "r2" in registers else "r2")
    asm = Assembly()
    asm("push {r4-r8, r10, lr}")
    if vectors > 3:
        asm(f"vpush {{d8-d{2 * vectors + 1}}}")
    if lacking:
        _mask(asm, lacking, "r4")
    for tap in range(vectors):
        _load(asm, f"q{1 + tap}", f"[r1, #{16 * tap - 2 * lacking}]", lacking > 0 and tap == 0)
    for register, argument in ((window, "r0"), (out, "r2")):
        if register != argument:
            asm(f"mov {register}, {argument}")
    if passes.count > 1:
        asm(f"addw r7, {out}, #{4 * passes.width * passes.count}")
        asm.label(0)
    for start in range(0, min(_LANES, passes.width), columns):
        outputs = [_LANES * row + start + column for row in range(rows) for column in range(columns)]
        sums = {n: register for n, register in zip(outputs, registers, strict=True) if n < passes.width}
        # The vector of samples at each place meets every output that lies a whole number of vectors before.
        for place in sorted({n + _LANES * tap for n in sums for tap in range(vectors)}):
            # The state holds enough before the window for the masked lanes, unless the taps are two.
            _load(asm, "q0", f"[{window}, #{2 * (place - lacking)}]", steps == 1)
            for tap in range(vectors):
                if total := sums.get(place - _LANES * tap):
                    asm(f"vmladav{'a' * (tap > 0)}.s16 {total}, q0, q{1 + tap}")
        for row in range(rows):
            _store(asm, [sums[n] for n in sums if n // _LANES == row], out, 4 * (_LANES * row + start))
    if passes.count > 1:
        asm(f"adds {window}, #{2 * passes.width}")
        asm(f"adds {out}, #{4 * passes.width}")
        asm(f"cmp {out}, r7")
        asm("bne 0b")
    if vectors > 3:
        asm(f"vpop {{d8-d{2 * vectors + 1}}}")
    asm("pop {r4-r8, r10, pc}")
    return asm


def _store(asm: Assembly, sums: list[str], base: str, offset: int) -> None:
    if len(sums) > 2 and not offset:
        asm(f"stm {base}, {{{', '.join(sums)}}}")
        return
    for n in range(0, len(sums), 2):
        pair = sums[n : n + 2]
        asm(f"{'strd' if len(pair) == 2 else 'str'} {', '.join(pair)}, [{base}, #{offset + 4 * n}]")


def _routine(steps: int, passes: Passes, unroll: Unroll) -> Assembly:
    vectors, lacking = ceil(2 * steps / _LANES), -2 * steps % _LANES
    if passes.width == 1 and not lacking and vectors <= 2 * _MAX_VECTORS:
        return _dot_product(vectors)
    if vectors <= _MAX_HELD:
        return _held_taps(steps, passes)
    rows = ceil(passes.width / _LANES)
    columns = passes.width // rows**2  # consecutive outputs of a row, in one pass
    sums = [_SUMS[row * columns : (row + 1) * columns] for row in range(rows)]
    # Each row starts a vector after the one before, so the loop can begin only once all have.
    ramp = rows - 1
    loop = unroll(vectors - ramp, _MAX_VECTORS // (2 if passes.is_remainder else 1), rows)
    written = ramp + len(loop.head) + len(loop.body)
    again = passes.count * rows > 1
    asm = Assembly()

    def write(vector: int) -> None:
        """One vector of samples for each column, which row r meets with the taps' vector - r."""
        if vector < written:
            _load(asm, f"q{1 + vector % rows}", "[r1], #16", lacking > 0 and vector == 0)
        for column in reversed(range(columns)):
            asm(f"vldrh.u16 q0, [r3, #{2 * column}]" if column else "vldrh.u16 q0, [r3], #16")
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
        _mask(asm, lacking, "r0")
        asm(f"subs r3, #{2 * lacking}")
        asm(f"subs r1, #{2 * lacking}")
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


def _plan(steps: int, block: int, _round_bits: int, unroll: Unroll) -> list[Routine]:
    if 2 * steps > _MAX_HELD * _LANES:
        return routines(_routine, steps, _split(block), unroll)
    count, rest = divmod(block, width := 4 * _LANES)
    split = [Passes(0, width, count), Passes(block - rest, rest, 1)]
    return routines(_routine, steps, [passes for passes in split if passes.width * passes.count], unroll)


CORE = Core("targets/cortex-m55/fir.h.j2", _plan, samples_a_move=_LANES)

"""What the cores' FIR inner loops share: how a block splits into passes, and a pass into a loop.

A *pass* walks the taps once and yields `width` consecutive outputs. A *step* of it takes two taps.
A *routine* runs one or more passes. It is called as `routine(window, taps, out)`, and sets
`out[n] = sum_k taps[k] * window[n + k]`. The taps start on a word. It may read OVERREAD_SAMPLES past the
last that it needs.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from math import ceil

OVERREAD_SAMPLES = 2
_MAX_WRITTEN_MOVES = 32


@dataclass
class Assembly:
    """Lines for templates/assembly.j2, which takes what follows `@` as a comment."""

    lines: list[str] = field(default_factory=list)
    # If it names the registers that it overwrites, it is inlined, and sets %[sum] from %[x] and %[h].
    inline_with: tuple[str, ...] = ()
    sum_constraint: str = "r"

    def __call__(self, instruction: str, comment: str = "") -> None:
        mnemonic, _, operands = instruction.partition(" ")
        self.lines.append(f"{mnemonic:<6} {operands} @ {comment}")

    def label(self, number: int) -> None:
        self.lines.append(f"{number}:")

    def comment(self, text: str) -> None:
        self.lines.append(f"@ {text}")


@dataclass(frozen=True)
class Passes:
    first: int  # the first output
    width: int
    count: int

    @property
    def last(self) -> int:
        return self.first + self.width * self.count - 1

    @property
    def is_remainder(self) -> bool:
        """A block's narrower last pass, which takes less of its time and so earns less unrolling."""
        return self.first > 0


@dataclass(frozen=True)
class Routine:
    first: int  # of its outputs
    last: int
    assembly: Assembly
    rounds: bool = False  # it stores 16-bit samples, not sums


@dataclass(frozen=True)
class Unrolling:
    head: range  # steps that run once; the first starts the sums
    body: range  # steps of the loop's first turn; empty if there is no loop
    turns: int

    @property
    def advance_bytes(self) -> int:
        """How far the whole loop moves along the taps."""
        return 4 * len(self.body) * self.turns


def unroll(steps: int, max_written: int, period: int) -> Unrolling:
    """The fewest turns with at most `max_written` steps of code, if registers rotate with `period`."""
    if steps <= max_written:
        return Unrolling(range(steps), range(0), 0)
    options = []
    for length in range(period, max_written, period):
        turns = (steps - 1) // length
        head = steps - turns * length
        if head + length <= max_written:
            options.append(Unrolling(range(head), range(head, head + length), turns))
    return min(options, key=lambda option: (option.turns, option.body.stop))


def roll_up(steps: int, _max_written: int, period: int) -> Unrolling:
    """For the least flash: a loop of about as few steps as the registers' rotation allows."""
    return unroll(steps, 2 * max(period, 2), period)


Unroll = Callable[[int, int, int], Unrolling]  # one of the two above


@dataclass(frozen=True)
class Core:
    template: str  # explains the inner loop
    # From the steps, the block's length, and the bits to round off. All of the routines round, or none.
    plan: Callable[[int, int, int, Unroll], list[Routine]]
    samples_a_move: int = 1  # that one load or store takes, at any even address


def routines(
    write: Callable[[int, Passes, Unroll], Assembly], steps: int, split: list[Passes], unroll: Unroll
) -> list[Routine]:
    """One for each width."""
    return [Routine(passes.first, passes.last, write(steps, passes, unroll)) for passes in split]


def split_block(block: int, max_width: int) -> list[Passes]:
    """The fewest passes, of about equal width. All but the last are even, which keeps words aligned."""
    width = min(block, 2 * ceil(block / ceil(block / max_width) / 2))
    count, rest = divmod(block, width)
    return [Passes(0, width, count)] + ([Passes(block - rest, rest, 1)] if rest else [])


@dataclass(frozen=True)
class Copying:
    turns: int  # of a loop, if any
    stride: int  # the samples of one turn
    rest: list[tuple[int, list[int]]]  # after it: a width in samples, and the offsets of its moves


def copying(count: int, lanes: int, overlap: bool) -> Copying:
    """The fewest moves for so many samples. With `overlap`, the last may cover some a second time."""
    widths = [width for width in (8, 4, 2, 1) if width <= lanes]
    stride = 4 * lanes
    turns = count // stride if count > _MAX_WRITTEN_MOVES * lanes else 0
    left, at, moves = count - turns * stride, 0, []
    while at < left:
        width = next(width for width in widths if width <= left - at)
        covering = min((wider for wider in widths if left - at < wider <= count), default=0)
        if overlap and covering and width < left - at < lanes:
            width, at = covering, left - covering
        moves.append((width, at))
        at += width
    batch = 4 if lanes > 1 else 1  # loads that run back to back overlap, on the cores with wide moves
    rest = []
    for width, group in groupby(moves, lambda move: move[0]):
        offsets = [at for _, at in group]
        rest += [(width, offsets[start : start + batch]) for start in range(0, len(offsets), batch)]
    return Copying(turns, stride, rest)

"""What the cores' FIR inner loops share: how a block splits into passes, and a pass into a loop.

A *pass* walks the taps once and yields `width` consecutive outputs. A *step* of it takes two taps.
Each core writes one routine a width, called as `routine(window, taps, out)`, which sets
`out[n] = sum_k taps[k] * window[n + k]`. It may read OVERREAD_SAMPLES past the last that it needs.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil

OVERREAD_SAMPLES = 2


@dataclass
class Assembly:
    """Lines for templates/assembly.j2, which takes what follows `@` as a comment."""

    lines: list[str] = field(default_factory=list)
    # If it names the registers that it overwrites, it is inlined, and sets %[sum] from %[x] and %[h].
    inline_with: tuple[str, ...] = ()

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
class Core:
    template: str  # explains the inner loop
    split: Callable[[int], list[Passes]]  # from the block's length
    routine: Callable[[int, Passes], Assembly]  # from the number of steps
    samples_a_move: int = 1  # that one load or store takes, at any even address


def split_block(block: int, max_width: int) -> list[Passes]:
    """The fewest passes, of about equal width. All but the last are even, which keeps words aligned."""
    width = min(block, 2 * ceil(block / ceil(block / max_width) / 2))
    count, rest = divmod(block, width)
    return [Passes(0, width, count)] + ([Passes(block - rest, rest, 1)] if rest else [])


@dataclass(frozen=True)
class Unrolling:
    head: range  # steps that run once; the first starts the sums
    body: range  # steps of the loop's first turn; empty if there is no loop
    turns: int

    @property
    def advance_bytes(self) -> int:
        """How far the whole loop moves along the taps."""
        return 4 * len(self.body) * self.turns


def unroll(steps: int, max_written: int, period: int = 1) -> Unrolling:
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

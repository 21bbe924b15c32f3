"""The FIR kernel that every stage uses, as C for one shape on one target."""

from dataclasses import dataclass

from stapes.targets import Target, fir_m0plus, fir_m4, fir_m55, fir_rv32
from stapes.targets.fir_plan import OVERREAD_SAMPLES, copying, roll_up, unroll

from .render import render

_CORES = {
    "cortex-m0plus": fir_m0plus.CORE,
    "cortex-m4": fir_m4.CORE,
    "cortex-m55": fir_m55.CORE,
    "rv32imc": fir_rv32.CORE,
}
_LIMITS = {"taps": (1, 1024), "block": (1, 256), "delay": (0, 4096), "round_bits": (0, 15)}

# Sliding the history needs about half the RAM of a ring. It is worth it where each sample moved
# comes with this many products, so that it takes a few percent of the time.
_PRODUCTS_PER_MOVE = 48
_SPARE_SAMPLES = 8  # repeating this many more than a window needs is better than a test for each block


@dataclass(frozen=True)
class FirShape:
    name: str
    taps: int
    block: int
    delay: int = 0
    round_bits: int = 0  # if any, the sums are rounded by so many bits, and saturated to 16-bit samples


@dataclass(frozen=True)
class FirCode:
    typedef: str  # declares `<prefix>_<name>_fir`, for the public header
    header: str  # defines `<name>_fir_load`, `_push` and `_run`, for one .c file


@dataclass(frozen=True)
class _Layout:
    """The state's arrays, in samples. The window is the run of samples that one block's outputs need."""

    taps: int  # an even number
    past: int  # from the window's start to the block last pushed
    history: int  # the array's length
    ring: int = 0  # 0 if the history slides instead
    mirrored: int = 0
    ring_start: int = 0
    window_start: int = 0  # while the oldest block is the ring's first
    unaligned: bool = False  # the window may start in the middle of a word

    @property
    def ring_is_power_of_two(self) -> bool:
        return self.ring.bit_count() == 1


def fir_code(shape: FirShape, target: Target, prefix: str, compact: bool = False) -> FirCode:
    for key, (least, most) in _LIMITS.items():
        if not least <= getattr(shape, key) <= most:
            raise ValueError(f"{shape}: {key} must be from {least} to {most}")
    layout, core = _layout(shape), _CORES.get(target.vector_kernels or target.kernels)
    loops = roll_up if compact else unroll
    routines = core.plan(layout.taps // 2, shape.block, shape.round_bits, loops) if core else []
    values = {"shape": shape, "layout": layout, "p": prefix, "type": f"{prefix}_{shape.name}_fir"}
    return FirCode(
        render("templates/fir_type.h.j2", **values),
        render("templates/fir.h.j2", target=target, core=core, routines=routines, copying=copying, **values),
    )


def _layout(shape: FirShape) -> _Layout:
    taps, block = _round_up(shape.taps, 2), shape.block
    past = taps - 1 + shape.delay
    if past <= block or past * _PRODUCTS_PER_MOVE <= block * taps:
        return _Layout(taps, past, past + block + OVERREAD_SAMPLES)
    ring = _round_up(past, block) + block
    stale = -past % block  # samples of the oldest block that the window no longer holds
    mirrored = _round_up(stale + taps - 1, block)
    if ring - mirrored <= _SPARE_SAMPLES:
        mirrored = ring
    ring_start = stale % 2  # puts the window on a word, where the block is even
    history = ring_start + ring + mirrored + OVERREAD_SAMPLES
    return _Layout(taps, past, history, ring, mirrored, ring_start, ring_start + stale, block % 2 == 1)


def _round_up(value: int, multiple: int) -> int:
    return value + -value % multiple

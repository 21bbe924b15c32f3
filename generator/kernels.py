"""The FIR kernel that every stage uses, as C for one shape on one target."""

from dataclasses import dataclass

from stapes.targets import Target

from .render import render


@dataclass(frozen=True)
class FirShape:
    name: str
    taps: int
    block: int
    delay: int = 0


@dataclass(frozen=True)
class FirCode:
    typedef: str  # declares `<prefix>_<name>_fir`, for the public header
    header: str  # defines `<name>_fir_load`, `_push` and `_run`, for one .c file


def fir_code(shape: FirShape, target: Target, prefix: str) -> FirCode:
    values = {"shape": shape, "type": f"{prefix}_{shape.name}_fir", "span": shape.taps + shape.delay + shape.block - 1}
    return FirCode(render("templates/fir_type.h.j2", **values), render("templates/fir.h.j2", **values))

"""What `report.json` holds."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from importlib.metadata import version
from typing import Any

import numpy as np

from stapes.generator.design.chain import Wearer
from stapes.generator.design.prescription import NAL_HZ
from stapes.sim.coupler import box_results
from stapes.sim.engines.firmware import Costs
from stapes.sim.verification import Verification
from stapes.targets import all_targets

REPORT_FORMAT = 1
_COSTS = [*(field.name for field in fields(Costs)), "ram_bytes"]


def facts(result: Verification, notes: tuple[str, ...], compiler: str | None) -> dict[str, Any]:
    design = result.design
    return {
        "format": REPORT_FORMAT,
        "stapes": version("stapes"),
        "passed": result.passed,
        "checks": [asdict(check) for check in result.checks],
        "notes": list(notes),
        "device": design.device.model_dump() | {"stages": design.parts, "delay_ms": design.delay_ms},
        **(_wearer(design.wearer) if design.wearer else {}),
        **({"recognition": result.recognition.facts} if result.recognition else {}),
        **_test_box(result),
        "compiler": compiler or f"zig cc {version('ziglang')}",
        "targets": {
            target: {
                "bit_exact": result.bit_exact(target),
                "cycles_basis": getattr(all_targets()[target].cycles, "basis", None),
            }
            | {key: getattr(costs, key, None) for key in _COSTS}
            for target, costs in result.costs.items()
        },
        "accuracy": [asdict(agreement) for agreement in result.agreements],
        "ring_outs": [asdict(end) for end in result.ring_outs],
        "saturations": result.saturations,
        "not_checked": list(_not_checked(result)),
    }


def _test_box(result: Verification) -> dict[str, Any]:
    """Only of code that was found sound."""
    sound = not any(build.fault for build in result.builds)
    return {"test_box": asdict(box_results(result.design))} if result.design.wearer and sound else {}


def _wearer(wearer: Wearer) -> dict[str, Any]:
    fit, certificate, bound = wearer.fit, wearer.certificate, wearer.certificate.bound
    shown = np.isin(fit.frequencies_hz, NAL_HZ)
    curves = {
        key: getattr(fit, key)[shown].round(2).tolist()
        for key in ("frequencies_hz", "target_db", "achieved_db")
    }
    return {
        "fit": {
            "rule": wearer.prescription.rule,
            "error_db": fit.error_db,
            "least_error_db": fit.least_error_db,
            "shortfalls": [str(shortfall) for shortfall in fit.shortfalls],
            "error_db_by_level": {f"{level:g}": each.error_db for level, each in wearer.fits.items()},
            **curves,
        },
        "stability": {
            "margin_db": certificate.margin_db,
            "no_path_margin_db": certificate.margin_against(bound.no_path) if bound.no_path.any() else None,
            "path_margins_db": {
                name: certificate.margin_against(part) for name, part in bound.measured.items()
            },
            "flat_gain_db": bound.flat_gain_db(),
            "flat_gain_on_measured_paths_db": bound.flat_gain_db(measured_only=True),
        }
        if bound.parts
        else None,
    }


def _not_checked(result: Verification) -> Iterator[str]:
    yield from (f"{name}: it could not be measured." for name in result.unmeasured)
    if result.design.stages.guard:
        yield "Adapting, beyond the trials here. A path outside the bound can howl until the guard acts."
    elif result.design.paths:
        yield "Feedback paths outside the bound, and a loop delay other than the spec's. Either can howl."
    elif result.design.wearer:
        yield "Feedback: the spec says that there is no acoustic path."
    if result.design.wearer:
        yield "The calibration. Every level here rests on the full-scale levels and responses in the spec."
        yield "Whether the prescription and the limit suit the wearer. This is no certified medical device."
    yield from result.recognition.not_checked if result.recognition else ()
    yield "Real hardware: converters, analogue clipping, interrupts, and wait states, which add cycles."
    yield "Compilers and flags other than those used here."

"""From a design to the files of the firmware folder, as bytes that are not yet written."""

import json
from importlib.metadata import version
from typing import Any

from stapes.targets import Target

from .design.chain import Design
from .design.taps import Taps
from .kernels import FirShape, fir_code
from .render import render

MANIFEST_FORMAT = 1


def emit(design: Design, target: Target) -> dict[str, bytes]:
    """The folder's files by their relative paths. The same design gives the same bytes."""
    prefix = design.device.name
    firs = {shape.name: fir_code(shape, target, prefix) for shape in _fir_shapes(design)}
    sources = {f"src/{prefix}.c": "chain.c"} | {
        f"src/{prefix}_{name}.c": f"{name}.c" for name in design.stages.names
    }
    templates = sources | {
        f"include/{prefix}.h": "public.h",
        f"src/{prefix}_stages.h": "stages.h",
        f"src/{prefix}_ops.h": "ops.h",
        "examples/process_wav.c": "process_wav.c",
        "CMakeLists.txt": "CMakeLists.txt",
    }
    values = {
        "design": design,
        "device": design.device,
        "stages": design.stages,
        "target": target,
        "firs": firs,
        "sources": list(sources),
        "p": prefix,
        "P": prefix.upper(),
        "version": version("stapes"),
    }
    texts = {path: render(f"templates/{template}.j2", **values) for path, template in templates.items()}
    texts |= {
        f"src/{prefix}_{name}_fir.h": render("templates/kernel.h.j2", name=name, **values) for name in firs
    }
    texts["manifest.json"] = json.dumps(_manifest(design, target), indent=1) + "\n"
    return {path: text.encode() for path, text in sorted(texts.items())}


def _fir_shapes(design: Design) -> list[FirShape]:
    block, stages, shapes = design.device.block_samples, design.stages, []
    if canceller := stages.canceller:
        # It runs on the block pushed one call earlier, which is the first block of its delay.
        shapes.append(
            FirShape("canceller", len(canceller.taps.integers), block, canceller.delay_samples - block)
        )
    if stages.compensation:
        shapes.append(FirShape("compensation", len(stages.compensation.taps.integers), block))
    return shapes


def _manifest(design: Design, target: Target) -> dict[str, Any]:
    def filter_entry(taps: Taps) -> dict[str, Any]:
        return {
            "taps": taps.integers.tolist(),
            "frac_bits": taps.frac_bits,
            "accumulator_peak": taps.accumulator_peak,
        }

    stages: dict[str, Any] = {}
    if canceller := design.stages.canceller:
        stages["canceller"] = filter_entry(canceller.taps) | {"delay_samples": canceller.delay_samples}
    if design.stages.compensation:
        stages["compensation"] = filter_entry(design.stages.compensation.taps)
    if design.stages.limiter:
        stages["limiter"] = {"limit": design.stages.limiter.limit}
    return {
        "format": MANIFEST_FORMAT,
        "stapes": version("stapes"),
        "device": design.device.model_dump() | {"target": target.name, "delay_samples": design.delay_samples},
        "stages": stages,
    }

"""From a design to the files of the firmware folder, as bytes that are not yet written."""

import json
import re
from importlib.metadata import version
from typing import Any

from stapes.targets import Target, all_targets

from .design.chain import Design
from .design.controls import Controls
from .design.framing import schedule
from .design.taps import Taps
from .fitting import FITTING_FORMAT, MAGIC, encode_fitting
from .kernels import FirShape, fir_code
from .products import correlation_code, matrix_code
from .render import render

MANIFEST_FORMAT = 1
_BUILD_FILES = (
    "CMakeLists.txt",
    "library.json",
    "library.properties",
    "zephyr/module.yml",
    "zephyr/Kconfig",
    "zephyr/CMakeLists.txt",
    "examples/process_wav.c",
    "examples/dma_double_buffer.c",
)


def emit(design: Design, target: Target) -> dict[str, bytes]:
    """The folder's files by their relative paths. The same design gives the same bytes."""
    prefix = design.device.name
    firs = {
        shape.name: fir_code(shape, target, prefix, design.device.compact) for shape in _fir_shapes(design)
    }
    recogniser, controls = design.recogniser, design.stages.controls
    extras = {"fitting": controls, "probe": design.probe, "self_test": design.self_test}
    modules = [*design.stages.names, *filter(extras.get, extras), *(recogniser.sources if recogniser else ())]
    sources = {f"src/{prefix}.c": "chain.c"} | {f"src/{prefix}_{name}.c": f"{name}.c" for name in modules}
    headers = ["stages", "ops", *(recogniser.headers if recogniser else ())]
    templates = sources | {f"src/{prefix}_{name}.h": f"{name}.h" for name in headers}
    templates |= {f"include/{prefix}.h": "public.h", f"src/{prefix}.h": "builds/arduino.h"}
    templates[".gitattributes"] = "builds/gitattributes"
    templates |= {path: "builds/" + path.removeprefix("examples/").replace("/", "-") for path in _BUILD_FILES}
    values = _chain_values(design, target) | {
        "firs": firs,
        "fitting": _fitting_constants(controls) if controls else None,
        "sources": list(sources),
    }
    texts = {path: render(f"templates/{template}.j2", **values) for path, template in templates.items()}
    for name, body in (
        {f"{name}_fir": fir.header for name, fir in firs.items()} | _products(design, target)
    ).items():
        texts[f"src/{prefix}_{name}.h"] = render("templates/kernel.h.j2", name=name, body=body, **values)
    texts["manifest.json"] = json.dumps(_manifest(design, target), indent=1) + "\n"
    return {path: text.encode() for path, text in sorted(texts.items())}


def block_functions(design: Design) -> dict[str, list[str]]:
    """The C functions that the chain calls for a block, by stage."""
    prefix = design.device.name
    chain = render("templates/chain.c.j2", **_chain_values(design, all_targets()["portable"]))
    found = {stage: set(re.findall(rf"\b{prefix}_{stage}_\w+(?=\()", chain)) for stage in design.stages.names}
    return {stage: sorted(names - {f"{prefix}_{stage}_init"}) for stage, names in found.items()}


def _chain_values(design: Design, target: Target) -> dict[str, Any]:
    """What every template reads, and all that the chain's does."""
    stages = design.stages
    return {
        "design": design,
        "device": design.device,
        "stages": stages,
        "target": target,
        "schedule": schedule(stages.tasks, stages.bands.framing.steps) if stages.bands else {},
        "p": design.device.name,
        "P": design.device.name.upper(),
        "version": version("stapes"),
    }


def _fitting_constants(controls: Controls) -> dict[str, int]:
    return {
        "magic": int.from_bytes(MAGIC, "little"),
        "format": FITTING_FORMAT,
        "size": len(encode_fitting(controls)),
    }


def _fir_shapes(design: Design) -> list[FirShape]:
    block, stages, shapes = design.device.block_samples, design.stages, []
    if canceller := stages.canceller:
        # It runs on the block pushed one call earlier, which is the first block of its delay.
        shapes.append(
            FirShape("canceller", len(canceller.taps.integers), block, canceller.delay_samples - block)
        )
    if stages.compensation:
        shapes.append(FirShape("compensation", len(stages.compensation.taps.integers), block))
    if bands := stages.bands:
        round_bits = 0 if bands.wide else bands.tap_bits
        shapes.append(FirShape("bands", bands.taps, bands.framing.step, bands.wait_samples, round_bits))
    return [*shapes, *(design.recogniser.firs if design.recogniser else ())]


def _products(design: Design, target: Target) -> dict[str, str]:
    """The matrix and autocorrelation kernels, by the names of their headers."""
    stages = design.stages
    matrices = [stage.matrix for stage in (stages.analysis, stages.bands) if stage]
    matrices += stages.learned.matrices if stages.learned else ()
    matrices += stages.ecss.matrices if stages.ecss else ()
    matrices += design.recogniser.matrices if design.recogniser else ()
    kernels = {
        f"{matrix.name}_rows": matrix_code(matrix, target, design.device.compact) for matrix in matrices
    }
    if analysis := stages.analysis:
        kernels["analysis_correlate"] = correlation_code(
            "analysis", len(analysis.window), analysis.lags, target
        )
    return kernels


def manifest_stages(design: Design) -> dict[str, Any]:
    def filter_entry(taps: Taps) -> dict[str, Any]:
        return {
            "taps": taps.integers.tolist(),
            "frac_bits": taps.frac_bits,
            "accumulator_peak": taps.accumulator_peak,
        }

    stages: dict[str, Any] = {name: {} for name in design.stages.names}
    if canceller := design.stages.canceller:
        stages["canceller"] = filter_entry(canceller.taps) | {"delay_samples": canceller.delay_samples}
    if design.stages.compensation:
        stages["compensation"] = filter_entry(design.stages.compensation.taps)
    if bands := design.stages.bands:
        stages["bands"] = {
            "hop_samples": bands.framing.hop,
            "length": bands.taps,
            "energy_gain": round(bands.energy_gain, 6),
        }
    if design.stages.learned:
        stages["learned"] = {"credit": design.stages.learned.credit}
    if design.stages.controls:
        stages["controls"] = {"device_id": design.stages.controls.device_id}
    if design.stages.limiter:
        stages["limiter"] = {"limit": design.stages.limiter.limit}
    if design.recogniser:
        stages["recogniser"] = design.recogniser.manifest
    return stages


def _manifest(design: Design, target: Target) -> dict[str, Any]:
    return {
        "format": MANIFEST_FORMAT,
        "stapes": version("stapes"),
        "device": design.device.model_dump() | {"target": target.name, "delay_samples": design.delay_samples},
        "stages": manifest_stages(design),
    }

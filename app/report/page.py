"""`report.html`: one file that needs no network."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from stapes.generator.design.chain import Design, Wearer
from stapes.sim.measurements import gain_curves
from stapes.sim.verification import Verification

from . import plots
from .listening import before_and_after
from .path_change import path_changes
from .plots import Plot, plot


def page(result: Verification, facts: dict[str, Any], recording: Path | None) -> str:
    design = result.design
    loader = jinja2.PackageLoader("stapes.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    figures = list(_wearer_plots(design, design.wearer)) if design.wearer else []
    if result.recognition:
        from .recognition import recognition_plots

        figures += recognition_plots(result.recognition)
    clips = before_and_after(design, recording) if design.stages.bands or design.stages.ecss else []
    if design.paths:
        clips += path_changes(design)
    if box := facts.get("test_box"):
        caption = "Simulated: the output for tones. 60 dB SPL is at the reference test setting."
        figures.append(plot("Test box", caption, plots.test_box, box))
    return environment.get_template("page.html.j2").render(report=facts, plots=figures, clips=clips)


def _wearer_plots(design: Design, wearer: Wearer) -> Iterator[Plot]:
    if ear := wearer.prescription.audiogram:
        whose = ", ".join(filter(None, [ear.listener, ear.ear and f"{ear.ear} ear"]))
        yield plot("Audiogram", f"As it was read{whose and ': '}{whose}.", plots.audiogram, ear)
    yield plot("Gain", f"The design against {wearer.prescription.rule}, dashed.", plots.gain, wearer)
    if wearer.certificate.bound.parts:
        caption = "Ceilings for the integer filters, on the worst paths. A loop below 0 dB cannot howl."
        yield plot("Loop gain", caption, plots.loop_gain, wearer)
    if design.stages.compression:
        hz = np.array([hz for hz in (500.0, 1000, 2000, 4000) if hz < 0.45 * design.device.sample_rate_hz])
        curves = gain_curves(design, np.arange(35.0, 100, 5), hz)
        caption = (
            "The input's level plus the gain at the ear, measured on the model with speech-shaped noise."
        )
        yield plot("Input and output", f"{caption} Targets are dashed.", plots.input_output, wearer, curves)

"""`report.html`: one file that needs no network."""

from collections.abc import Iterator
from typing import Any

import jinja2

from stapes.generator.design.chain import Wearer
from stapes.sim.verification import Verification

from . import plots
from .plots import Plot, plot


def page(result: Verification, facts: dict[str, Any]) -> str:
    loader = jinja2.PackageLoader("stapes.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    figures = list(_wearer_plots(result.design.wearer)) if result.design.wearer else []
    return environment.get_template("page.html.j2").render(report=facts, plots=figures)


def _wearer_plots(wearer: Wearer) -> Iterator[Plot]:
    if ear := wearer.prescription.audiogram:
        whose = ", ".join(filter(None, [ear.listener, ear.ear and f"{ear.ear} ear"]))
        yield plot("Audiogram", f"As it was read{whose and ': '}{whose}.", plots.audiogram, ear)
    yield plot("Gain", f"The integer filter against {wearer.prescription.rule}.", plots.gain, wearer)
    if wearer.certificate.bound.parts:
        caption = "Ceilings for the integer filters, on the worst paths. A loop below 0 dB cannot howl."
        yield plot("Loop gain", caption, plots.loop_gain, wearer)

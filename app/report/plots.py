"""The report's figures."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stapes.generator.design.chain import Wearer
from stapes.generator.design.spectrum import amplitude, db
from stapes.generator.readers.audiogram import Audiogram
from stapes.sim.measurements import GainCurves

INK, BLUE, RED = "#1c2430", "#1f62b8", "#c0392b"
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "stapes",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e4e7ec",
    "legend.frameon": False,
    "legend.fontsize": 9,
}
_COLOURS = (BLUE, "#17703a", "#b8620a", "#7b3fa8")
_NAMED_PATHS = 8


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    uri: str


def plot(title: str, caption: str, draw: Callable[..., None], *subjects: Any) -> Plot:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure = Figure(figsize=(6.4, 3.9))
        draw(figure.add_axes((0.11, 0.13, 0.86, 0.84)), *subjects)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return Plot(title, caption, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())


def log_frequency(axes: Axes, top_hz: float) -> None:
    ticks = [hz for hz in 125 * 2 ** np.arange(8) if hz <= top_hz]
    axes.set(xscale="log", xlim=(110, top_hz * 1.05), xlabel="Frequency, Hz")
    axes.set_xticks(ticks, [f"{hz // 1000}k" if hz >= 1000 else str(hz) for hz in ticks])
    axes.minorticks_off()


def audiogram(axes: Axes, ear: Audiogram) -> None:
    marker, colour = {"left": ("x", BLUE), "right": ("o", RED)}.get(ear.ear or "", ("s", INK))
    axes.plot(ear.frequencies_hz, ear.thresholds_db_hl, marker=marker, color=colour, fillstyle="none")
    axes.set(ylim=(130, -20), ylabel="Threshold, dB HL")
    log_frequency(axes, max(8000, ear.frequencies_hz[-1]))


def gain(axes: Axes, wearer: Wearer) -> None:
    fit = wearer.fit
    low, high = min(fit.target_db.min(), 0) - 10, fit.target_db.max() + 16
    if wearer.certificate.bound.parts:
        axes.fill_between(
            fit.frequencies_hz,
            fit.allowed_db.clip(max=high),
            high,
            color=RED,
            alpha=0.1,
            lw=0,
            label="Not proved stable",
        )
    for (level, each), colour in zip(wearer.fits.items(), _COLOURS, strict=False):
        axes.plot(each.frequencies_hz, each.target_db, "--", color=colour, lw=1)
        axes.plot(
            each.frequencies_hz, each.achieved_db, color=colour, lw=2, label=f"Speech at {level:g} dB SPL"
        )
    axes.set(ylim=(low, high), ylabel="Gain at the ear, dB")
    log_frequency(axes, fit.frequencies_hz[-1])
    axes.legend(loc="lower right")


def loop_gain(axes: Axes, wearer: Wearer) -> None:
    certificate, bound = wearer.certificate, wearer.certificate.bound
    khz = bound.centres_hz.reshape(512, -1).mean(axis=1) / 1000

    def line(part: Any, **style: Any) -> Any:
        return axes.plot(khz, db((certificate.gain * part).reshape(512, -1).max(axis=1)), **style)[0]

    lines = {"Bound": line(bound.total, color=INK, lw=2)}
    if bound.no_path.any():
        lines["No path"] = line(bound.no_path, color=INK, lw=1, ls=":")
    for name in sorted(bound.measured, key=lambda n: certificate.margin_against(bound.measured[n]))[
        :_NAMED_PATHS
    ]:
        lines[f"'{name:.20}'"] = line(bound.measured[name], lw=0.9)
    axes.axhline(0, color=RED)
    top = max(4, 2 - certificate.margin_against(bound.no_path))
    axes.set(ylim=(-60, top), xlim=(0, khz[-1]), xlabel="Frequency, kHz", ylabel="Loop gain, dB")
    axes.legend(lines.values(), lines.keys(), loc="lower center", ncols=4, frameon=True, framealpha=0.9)


def input_output(axes: Axes, wearer: Wearer, curves: GainCurves) -> None:
    levels, hz = curves.levels_db_spl, curves.frequencies_hz
    achieved = np.array([wearer.ear.gain_db(hz, amplitude(row)) for row in curves.gains_db])
    targets = np.array([wearer.prescription.gain_db(hz, level) for level in levels])
    for i, colour in zip(range(len(hz)), _COLOURS, strict=False):
        axes.plot(levels, levels + targets[:, i], "--", color=colour, lw=1)
        axes.plot(levels, levels + achieved[:, i], color=colour, lw=2, label=f"{hz[i]:g} Hz")
    axes.set(xlabel="Input, dB SPL", ylabel="Output, dB SPL")
    axes.legend(loc="lower right")


def test_box(axes: Axes, box: dict[str, Any]) -> None:
    curves = {
        "90 dB SPL (OSPL90)": box["ospl90_db_spl"],
        "60 dB SPL": box["response_db_spl"],
        "50 dB SPL, full on": np.add(box["full_on_gain_db"], 50),
    }
    for (name, levels), colour in zip(curves.items(), _COLOURS, strict=False):
        axes.plot(box["frequencies_hz"], levels, color=colour, lw=2, label=name)
    axes.set(ylabel="Output, dB SPL")
    log_frequency(axes, 8000)
    axes.legend(loc="lower right")

"""The picture of a sweep: who gets their prescription, and at which frequencies feedback forbids it."""

import io
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from stapes.generator.design.population import ERROR, MET, Outcome
from stapes.generator.design.prescription import NAL_HZ

from .plots import BLUE, RED, STYLE

_GRADES_DB_HL = (20, 35, 50, 65, 80)


def population_png(outcomes: Sequence[Outcome]) -> bytes:
    fitted = [outcome for outcome in outcomes if outcome.status != ERROR]
    grade = np.searchsorted(_GRADES_DB_HL, [outcome.loss_db_hl or 0 for outcome in fitted], "right")
    ears, met = (
        np.bincount(grade, weights, len(_GRADES_DB_HL) + 1)
        for weights in (None, [o.status == MET for o in fitted])
    )
    shortfalls = np.reshape([outcome.shortfalls_db for outcome in fitted], (-1, len(NAL_HZ)))
    with matplotlib.rc_context(STYLE | {"axes.axisbelow": True}):
        figure = Figure(figsize=(11, 4.2), layout="constrained")
        who, where = figure.subplots(1, 2)
        edges = [f"< {_GRADES_DB_HL[0]}", *(f"{db}+" for db in _GRADES_DB_HL)]
        bars = who.bar(edges, 100 * met / np.maximum(ears, 1), color=BLUE)
        who.bar_label(bars, [f"{some:.0f} of {count}" for some, count in zip(met, ears, strict=True)])
        who.set(
            title="Who gets their prescription",
            xlabel="Mean loss at 0.5 to 4 kHz, dB HL",
            ylabel="Ears, %",
            ylim=(0, 108),
        )
        for least_db, alpha in ((1, 0.3), (5, 0.5), (10, 1)):
            share = 100 * (shortfalls >= least_db).sum(axis=0) / max(len(fitted), 1)
            where.bar(
                [f"{hz:g}" for hz in NAL_HZ], share, color=RED, alpha=alpha, label=f"By {least_db} dB or more"
            )
        where.set(title="Where feedback forbids it", xlabel="Frequency, Hz", ylabel="Ears, %")
        where.legend(loc="upper left")
        figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    return png.getvalue()

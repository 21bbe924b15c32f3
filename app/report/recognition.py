"""The report's figures for the recogniser."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from stapes.generator.arrays import Ints
from stapes.sim.checks.recognition import RecognitionResult

from .plots import BLUE, INK, RED, Plot, plot

_NUMBERED_WORDS = 24  # with more, the cells are too small for their counts


def recognition_plots(result: RecognitionResult) -> list[Plot]:
    """None if no clip had a command's label."""
    facts = result.facts
    rows = [
        (place, *answers)
        for speaker in facts["speakers"]
        for place, answers in enumerate(
            zip(*map(speaker.get, ("said", "recognised", "unadapted")), strict=True)
        )
        if answers[0] >= 0
    ]
    if not rows:
        return []
    places, said, recognised, unadapted = np.array(rows).T
    source = "synthetic words, which say nothing of real speech" if facts["words"] == "synthetic" else "clips"
    caption = f"{np.sum(said != recognised)} errors in {len(said)} {source}. Each is a forced choice."
    wrong = {"Adapting": recognised != said, "As trained": unadapted != said}
    return [
        plot("Confusions", caption, _confusions, facts["labels"], said, recognised),
        plot(
            "Error against words heard", "Of all words so far, for each new speaker.", _errors, places, wrong
        ),
    ]


def _confusions(axes: Axes, labels: list[str], said: Ints, recognised: Ints) -> None:
    names = [" ".join("".join(filter(str.isprintable, label)).split())[:12] for label in labels]
    counts = np.zeros((len(names), len(names) + 1), int)
    np.add.at(counts, (said, recognised), 1)  # no word is the last column
    axes.set_position((0.2, 0.25, 0.77, 0.73))
    size = min(9, 190 / len(names))
    for row, column in np.argwhere(counts):
        colour, strength = BLUE if row == column else RED, 0.2 + 0.5 * counts[row, column] / counts.max()
        axes.bar(column, 1, 1, row - 0.5, color=colour, alpha=strength)
        if len(names) <= _NUMBERED_WORDS:
            axes.text(column, row, counts[row, column], ha="center", va="center", size=size)
    axes.set_xticks(range(len(names) + 1), [*names, "(none)"], rotation=45, ha="right", size=size)
    axes.set_yticks(range(len(names)), names, size=size)
    axes.set(xlabel="Recognised", ylabel="Said", xlim=(-0.5, len(names) + 0.5), ylim=(len(names) - 0.5, -0.5))
    axes.grid(False)


def _errors(axes: Axes, places: Ints, wrong: dict[str, Any]) -> None:
    heard = np.bincount(places).cumsum()
    for (name, errors), colour, style in zip(wrong.items(), (BLUE, INK), ("-", "--"), strict=True):
        percent = 100 * np.bincount(places, errors).cumsum() / np.maximum(heard, 1)
        axes.plot(1 + np.arange(len(heard)), percent, style, color=colour, label=name, clip_on=False)
    axes.set(xlabel="Words heard", ylabel="Word error, %", ylim=(0, max(10, axes.get_ylim()[1])))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="upper right")

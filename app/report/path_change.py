"""The loop while its path changes to one that nobody measured."""

import numpy as np
from matplotlib.axes import Axes

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.chain import Design
from stapes.generator.design.spectrum import db
from stapes.sim.events import NewPath
from stapes.sim.simulation import start
from stapes.sim.trials import changes_of, speech

from .listening import Clip, audio_uri
from .plots import BLUE, INK, RED, plot

_BEFORE_S, _AFTER_S = 1, 3.5


def path_changes(design: Design) -> list[Clip]:
    path = design.paths[0]
    before, after = speech(design, _BEFORE_S), speech(design, _AFTER_S, seed=1)
    with start(design) as running:
        open_loop = running.process(np.concatenate([before, after]))
    clips = []
    for change, taps in changes_of(path.taps).items():
        with start(design, path=path.taps) as running:
            out = running.process(before)
            running.control(NewPath(taps))
            out = np.concatenate([out, running.process(after)])
        caption = f"Simulated: {path.name!r} changes at {_BEFORE_S} s, in speech-like sound at 65 dB SPL."
        figure = plot(
            f"A path {change}", f"{caption} Mind the volume: it may howl.", _levels, design, out, open_loop
        )
        clips.append(Clip(figure, audio_uri(out, design.device.sample_rate_hz)))
    return clips


def _levels(axes: Axes, design: Design, out: Samples, open_loop: Samples) -> None:
    rate, full_scale_db_spl = design.device.sample_rate_hz, design.device.output_full_scale_db_spl or 0
    frame = rate // 50

    def levels_db_spl(samples: Samples) -> Floats:
        frames = samples[: len(samples) // frame * frame].reshape(-1, frame).astype(float)
        return full_scale_db_spl + db(np.sqrt(2 * np.mean(frames**2, axis=1) + 1) / 32768)

    time_s = (np.arange(len(out) // frame) + 0.5) * frame / rate
    axes.plot(time_s, levels_db_spl(open_loop), "--", color=INK, lw=1, label="With no feedback")
    axes.plot(time_s, levels_db_spl(out), color=BLUE, label="In the loop")
    axes.axvline(_BEFORE_S, color=RED, lw=1)
    axes.set(xlabel="Time, s", ylabel="Output, dB SPL")
    axes.legend(loc="lower right", frameon=True)

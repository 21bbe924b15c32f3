"""The adaptive canceller and the howl guard in closed loop, on measured paths and real speech at 65 dB SPL.

The constants were tuned with --tuning: the other microphone's paths, and the training speech. Measures:

howl       For 48 ms or more, some 250 Hz band of the output is 12 dB above the most that the open loop's had
           in the last 100 ms, and above a tenth of the open loop's mean power. "Ends" is the last howl's end,
           from the change of path; "lasts" is from the first howl's start to the same point.
stable     |Q (G - W)| times the guard's gain is under 1 at every frequency, with the true path G and the
           canceller's taps W of that moment. The limiter and the band gains are taken as 1.
gain back  From 3 s after the change, every second of output is within 3 dB of the open loop's, and the
           guard never holds back more than 3 dB, its brief tests aside.

The open loop is the same design with its canceller frozen and the path equal to it.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from projects import data
from scipy.ndimage import maximum_filter1d

import stapes
from stapes.sim.events import NewPath
from stapes.sim.fixed.chain import FixedModel
from stapes.sim.signals import at_level, to_samples

RATE, DELAY, CHANGE_S, AFTER_S = 16000, 32, 2, 6
HOP = 256
ENHANCERS = {"no enhancer": "", "enhancer": "[enhancement]"}
PATHS = "feedback/openmha/maH_16k.csv"


@dataclass(frozen=True)
class Material:
    columns: tuple[int, ...]  # of one microphone; the seventh has a telephone near it
    speech: tuple[Path, ...]
    flat_db: int  # 16 dB past the uncancelled limit

    def talk(self, seconds, take):
        """Each take starts at another speaker."""
        parts = []
        while sum(map(len, parts)) < seconds * RATE:
            parts.append(_utterance(self.speech[(take + 7 * len(parts)) % len(self.speech)]))
        return heard(np.concatenate(parts)[: seconds * RATE], take)


@cache
def _utterance(file):
    return at_level(soundfile.read(file)[0], 65, 115)


def heard(sound, seed=0):
    """With a step of microphone noise."""
    return to_samples(sound + np.random.default_rng(seed).standard_normal(len(sound)))


@cache
def path(column):
    return np.pad(np.loadtxt(data() / PATHS, delimiter=",", skiprows=1)[:, column - 1], (DELAY, 0))


@cache
def design(columns, feedback="", more="", flat_db=None):
    with tempfile.TemporaryDirectory() as scratch:
        fitting = f'audiogram = {json.dumps(str(data() / "audiograms/bisgaard2010.csv"))}\nlistener = "N6"'
        if flat_db:
            Path(scratch, "gains.csv").write_text(f"frequency_hz,gain_db\n125,{flat_db}\n8000,{flat_db}\n")
            fitting = 'gains = "gains.csv"'
        Path(scratch, "stapes.toml").write_text(f"""
[device]
input_full_scale_db_spl = 115
output_full_scale_db_spl = 115
[fitting]
{fitting}
[feedback]
paths = [{{file = {json.dumps(str(data() / PATHS))}, columns = {list(columns)}}}]
delay_samples = {DELAY}
{feedback}
{more}
""")
        return stapes.design(Path(scratch))


def frozen(aid):
    return replace(aid, stages=replace(aid.stages, shadow=None, guard=None))


def band_powers(out):
    frames = np.lib.stride_tricks.sliding_window_view(out.astype(float), 2 * HOP)[::HOP] * np.hanning(2 * HOP)
    return (np.abs(np.fft.rfft(frames)[:, :HOP]) ** 2).reshape(len(frames), 32, -1).sum(axis=2)


def howls(out, open_out):
    """The times in seconds at which stretches of 48 ms of howl start."""
    ours, theirs = band_powers(out), band_powers(open_out)
    usual = np.maximum(16 * maximum_filter1d(theirs, 7, axis=0, origin=2), 0.1 * theirs.sum(axis=1).mean())
    over = (ours > usual).any(axis=1)
    return np.flatnonzero(over[:-2] & over[1:-1] & over[2:]) * HOP / RATE


class Run:
    """A stretch of sound through a model whose path is `true`. Figures are for each tick."""

    def __init__(self, aid, model, true, sound):
        passage, stages = model.process(sound, traced=True), aid.stages
        ticks = passage.trace[:: stages.guard.tick_blocks]
        self.out, self.times_s = passage.out, np.arange(len(ticks)) * stages.guard.tick_ms / 1000
        self.held = 2 ** (model.probes.block.read(ticks, "guard", "held_q17")[:, 0] / 2**17)
        self.actions = model.probes.block.read(passage.trace, "guard", "actions")[-1, 0]
        self.ticks = ticks
        taps = model.probes.block.read(ticks, "canceller", "fir.taps")[:, ::-1]
        new = np.append(True, np.diff(taps, axis=0).any(axis=1))
        weights = np.pad(taps[new] / 2**stages.shadow.frac_bits, [(0, 0), (stages.shadow.delay_samples, 0)])
        gain, path_now, modelled = (
            np.fft.rfft(x, 512) for x in (stages.compensation.taps.quantised, true, weights)
        )
        self.loop_gain = self.held * np.abs(gain * (path_now - modelled)).max(axis=1)[np.cumsum(new) - 1]


def level_db(out, open_out):
    return 10 * np.log10(
        np.mean(out.astype(float) ** 2, axis=-1) / np.mean(open_out.astype(float) ** 2, axis=-1)
    )


@dataclass(frozen=True)
class Outcome:
    ends_s: float
    lasts_s: float
    gain_back: bool
    before: Run
    after: Run


def change(aid, first, second, sound):
    model, at = FixedModel(aid, first), CHANGE_S * RATE
    before = Run(aid, model, first, sound[:at])
    model.control(NewPath(second))
    after = Run(aid, model, second, sound[at:])
    open_out = FixedModel(frozen(aid)).process(sound).out[at:]
    starts = howls(after.out, open_out)
    ends_s, starts_s = (starts[-1] + 3 * HOP / RATE, starts[0]) if len(starts) else (0, 0)
    seconds_db = level_db(*(out[3 * RATE :].reshape(-1, RATE) for out in (after.out, open_out)))
    back = np.abs(seconds_db).max() <= 3 and after.held[after.times_s >= 3].min() >= 10 ** (-3 / 20)
    return Outcome(ends_s, ends_s - starts_s, back, before, after)


def changes(material, uncertainty, more):
    """Each kind of change, with its design and its two paths."""
    columns, feedback = material.columns, f"uncertainty = {uncertainty}"
    for left_out in columns:
        others = tuple(column for column in columns if column != left_out)
        yield "left out", design(others, feedback, more), path(others[0]), path(left_out)
    for column in columns:
        aid, first = design(columns, feedback, more), path(column)
        yield "10 dB stronger", aid, first, first * 10**0.5
        yield "a sample later", aid, first, np.pad(first, (1, 0))
        yield "gone", aid, first, 0 * first


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*names):
    show(*names)
    show(*["---"] * len(names))


def changed_paths(material):
    heading(
        "Change",
        "Uncertainty",
        "Device",
        "Runs",
        "Howl ends in 300 ms",
        "Lasts under 300 ms",
        "Latest end, ms",
        "Gain back",
    )
    take = 0
    for name, more in ENHANCERS.items():
        for uncertainty in (0.75, 0):
            rows = {}
            for kind, *case in changes(material, uncertainty, more):
                outcome = change(*case, material.talk(CHANGE_S + AFTER_S, take := take + 1))
                rows.setdefault(kind, []).append((outcome.ends_s, outcome.lasts_s, outcome.gain_back))
            for kind, row in rows.items():
                ends_s, lasts_s, back = np.transpose(row)
                counts = f"{len(row)} | {sum(ends_s <= 0.3)} | {sum(lasts_s <= 0.3)}"
                show(kind, uncertainty, name, counts, f"{1000 * ends_s.max():.0f}", f"{sum(back):.0f}")


def flat_gain(material, takes=12):
    heading(
        "Flat gain, designed on",
        "Device",
        "Stable, from switch-on",
        "Stable in 300 ms",
        "Latest, ms",
        "Gain back",
    )
    first, second = path(material.columns[0]), path(material.columns[6])
    for label, columns in {"all eight": material.columns, "the first path": material.columns[:1]}.items():
        for name, more in ENHANCERS.items():
            aid, stable, again_s, back = (
                design(columns, "extra_gain_db = 30", more, material.flat_db),
                [],
                [],
                0,
            )
            for take in range(takes):
                outcome = change(aid, first, second, material.talk(CHANGE_S + 28, 2 * take))
                stable += [outcome.before.loop_gain < 1, outcome.after.loop_gain < 1]
                # Stable again: for the next second, at least.
                calm = maximum_filter1d(outcome.after.loop_gain, 125, origin=-62) < 1
                again_s.append(outcome.after.times_s[np.argmax(calm)] if calm.any() else np.inf)
                back += outcome.gain_back
            share, soon = np.concatenate(stable).mean(), sum(np.array(again_s) <= 0.3)
            show(
                label,
                name,
                f"{share:.2%}",
                f"{soon} of {takes}",
                f"{1000 * max(again_s):.0f}",
                f"{back} of {takes}",
            )


def outside_sounds(seconds):
    t = np.arange(seconds * RATE) / RATE

    def sine(hz, phase=0):
        return np.sin(2 * np.pi * hz * t + phase)

    for hz in (250, 440, 1000, 1500, 2000, 3150, 4000, 6000):
        yield "tones", sine(hz)
    for root in (220, 349, 523, 1047):
        notes = root * 2 ** (np.array([0, 4, 7]) / 12)
        yield "chords", sum(sine(hz, hz) for hz in notes)
        yield "chords", sum(sine(k * hz, k * hz) / k for hz in notes for k in range(1, 6))
    for hz in (1200, 1900, 2700):
        yield "whistles", sine(hz, 0.02 * hz / 5.5 * sine(5.5))
        yield "whistles", sine(hz, np.pi * 300 * t**2)


def tones(material):
    """Three seconds of each after two of speech, at 50, 65 and 80 dB SPL, on the first and the seventh path.

    A frozen canceller colours a tone too, so the loss is against the quieter of that and the open loop.
    """
    heading(
        "Sound",
        "Uncertainty",
        "Device",
        "Runs",
        "Lose under 1 dB",
        "Worst, dB",
        "Worst 250 ms, dB",
        "Ring or unstable",
    )
    for name, more in ENHANCERS.items():
        for uncertainty in (0.75, 0):
            aid, rows = design(material.columns, f"uncertainty = {uncertainty}", more), {}
            for take, (kind, signal) in enumerate(outside_sounds(3)):
                for level in (50, 65, 80):
                    true = path(material.columns[6 * ((take + level) % 2)])
                    tone = heard(np.pad(at_level(signal, level, 115), (0, RATE)))
                    sound = np.concatenate([material.talk(2, take), tone])
                    run = Run(aid, FixedModel(aid, true), true, sound)
                    fixed, opened = (FixedModel(frozen(aid), p).process(sound).out for p in (true, None))
                    during = np.array([run.out, fixed, opened])[:, 2 * RATE : 5 * RATE]
                    quarters = during.reshape(3, -1, RATE // 4)
                    whole_db, brief_db = (level_db(x[0], x[1:]).max(axis=0).min() for x in (during, quarters))
                    rings = len(howls(run.out, fixed)) or run.loop_gain.max() >= 1
                    rows.setdefault(kind, []).append((whole_db, brief_db, rings))
            for kind, row in rows.items():
                whole_db, brief_db, rings = np.transpose(row)
                losses = f"{sum(whole_db > -1)} | {-whole_db.min():.2f} | {-brief_db.min():.2f}"
                show(kind, uncertainty, name, f"{len(row)}", losses, f"{sum(rings > 0)}")


def an_hour(material, minutes=60):
    """Each minute has 40 s of speech, and then microphone noise or, every other minute, digital silence."""
    heading(
        "An hour",
        "Device",
        "Stable",
        "Worst loop gain, dB",
        "At the end, dB",
        "Howls",
        "Guard's actions",
        "Restarts",
    )
    true = path(material.columns[0])
    for name, more in ENHANCERS.items():
        aids = {
            "N6": design(material.columns, "", more),
            "flat gain": design(material.columns, "extra_gain_db = 30", more, material.flat_db),
        }
        for label, aid in aids.items():
            model, open_loop, gains, count = FixedModel(aid, true), FixedModel(frozen(aid)), [], 0
            for minute in range(minutes):
                quiet = heard(np.zeros(20 * RATE), minute) * (minute % 2)
                sound = np.concatenate([material.talk(40, minute), quiet])
                run = Run(aid, model, true, sound)
                gains.append(run.loop_gain)
                count += np.sum(np.diff(howls(run.out, open_loop.process(sound).out), prepend=-1) > 0.3)
            gains_db = 20 * np.log10(np.concatenate(gains))
            restarts = model.probes.block.read(run.ticks, "shadow", "restarts")[-1, 0]
            loop = f"{np.mean(gains_db < 0):.2%} | {gains_db.max():.1f} | {gains_db[-1]:.1f}"
            show(label, name, loop, count, f"{run.actions}", restarts)


def main():
    parts = {
        "changes": changed_paths,
        "flat": flat_gain,
        "tones": tones,
        "hour": an_hour,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    folder, first, flat_db = ("training/speech", 2, 34) if arguments.tuning else ("speech", 1, 30)
    speech = tuple(sorted((data() / folder).glob("*.flac")))
    for name in arguments.only or parts:
        parts[name](Material(tuple(range(first, 17, 2)), speech, flat_db))
        print(flush=True)


if __name__ == "__main__":
    main()

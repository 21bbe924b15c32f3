"""How long users wait: the median of three warm runs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from fxpmath import Fxp
from projects import data, measured_project

import stapes

STAPES = [sys.executable, "-m", "stapes"]
AIDS = {"Linear, fixed": "adaptive = false", "Linear": "", "Whole aid": "[enhancement]\n[compression]"}


def seconds(action, *arguments, **options):
    times = []
    for _ in range(4):
        start = time.perf_counter()
        action(*arguments, **options)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def command(*arguments):
    subprocess.run([*STAPES, *arguments], check=True, capture_output=True)


def fxpmath_speed(design, sound):
    """Times real time for the canceller and the compensation, a sample at a time in fxpmath."""
    canceller, compensation = design.stages.canceller, design.stages.compensation
    g0, q = (Fxp(stage.taps.quantised, True, 16, stage.taps.frac_bits) for stage in (canceller, compensation))
    played, errors = np.zeros(canceller.delay_samples + g0.size), np.zeros(q.size)

    def sample(value):
        return Fxp(value, True, 16, 0, rounding="nearest_posinf", overflow="saturate")

    start = time.perf_counter()
    for heard in sound:
        played, errors = np.roll(played, 1), np.roll(errors, 1)
        errors[0] = sample(int(heard) - sample(g0.dot(sample(played[-g0.size :])))())()
        played[0] = sample(q.dot(sample(errors)))()
    return len(sound) / 16000 / (time.perf_counter() - start)


def peak_megabytes(folder, speech, minutes):
    """Of `stapes run`, as the kernel saw it."""
    with soundfile.SoundFile(folder / "long.wav", "w", 16000, 1) as file:
        for _ in range(minutes):
            file.write(speech[: 60 * 16000])
    child = subprocess.Popen(
        [*STAPES, "run", folder, folder / "long.wav", folder / "long-out.wav"], stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


def main():
    files = sorted((data() / "speech").glob("*.flac"))
    speech = np.concatenate([soundfile.read(file, dtype="int16")[0] for file in files]) // 16
    duration = len(speech) / 16000
    print(f"`stapes --help`: {seconds(command, '--help'):.2f} s\n")
    print(f"| Device | `build` | `verify` | `run`, {duration:.0f} s of speech | Model in closed loop |")
    print("|---|---|---|---|---|")
    for name, more in AIDS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = measured_project(Path(scratch), "N4", more)
            soundfile.write(folder / "in.wav", speech, 16000)
            commands = [
                ["build", folder],
                ["verify", folder],
                ["run", folder, folder / "in.wav", folder / "out.wav"],
            ]
            cells = [f"{seconds(command, *arguments):.1f} s" for arguments in commands]
            speed = duration / seconds(stapes.process, stapes.design(folder), speech, path=7)
        print(f"| {name} | {' | '.join(cells)} | {speed:.0f}x real time |")

    with tempfile.TemporaryDirectory() as scratch:
        folder = measured_project(Path(scratch), "N4", "adaptive = false")
        slow = fxpmath_speed(stapes.design(folder), speech[16000:17000])
        print(f"\nThe whole aid's model is {speed / slow:,.0f} times as fast as the linear aid in fxpmath.")
        sizes = [
            f"{peak_megabytes(folder, speech, minutes):.0f} MB for {minutes} min" for minutes in (1, 600)
        ]
        print(f"`run` takes {' and '.join(sizes)}.")
        start = time.perf_counter()
        command("sweep", folder, data() / "audiograms/nhanes/AUX_F.csv", "-o", folder / "sweep.csv")
        print(f"`sweep` takes {time.perf_counter() - start:.0f} s for the 2,368 people of NHANES 2009-2010.")


if __name__ == "__main__":
    main()

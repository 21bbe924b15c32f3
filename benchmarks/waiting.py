"""How long users wait: the median of three warm runs."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from projects import data, measured_project

import stapes

AIDS = {"Linear aid": "", "With enhancer and compression": "[enhancement]\n[compression]"}


def seconds(action, *arguments, **options):
    times = []
    for _ in range(4):
        start = time.perf_counter()
        action(*arguments, **options)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def command(*arguments):
    subprocess.run([sys.executable, "-m", "stapes", *arguments], check=True, capture_output=True)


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


if __name__ == "__main__":
    main()

"""The compressor's gain against its targets, and its attack and release, on the fixed-point model."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
from projects import data, measured_project

import stapes
from stapes.sim.measurements import band_gains_db, gain_curves, play, settling_ms
from stapes.sim.signals import at_level, to_samples

HZ = np.array([250.0, 500, 1000, 2000, 3000, 4000, 6000])
LEVELS = np.array([50.0, 65, 80])
SETTINGS = [(2, 5, 50), (3, 5, 50), (1.5, 10, 100), (2, 20, 200), (2, 50, 1000)]


def speech_gains_db(design, talks, level):
    """Each talker at this level: the mean of their gains, and the gain of all their power together."""
    sounds = [to_samples(at_level(talk, level, 115)) for talk in talks]
    pairs = [(sound, play(design, sound)) for sound in sounds]
    joined = [np.concatenate(side)[: 1 << 22] for side in zip(*pairs, strict=True)]
    return np.mean([band_gains_db(*pair, HZ, 16000) for pair in pairs], axis=0), band_gains_db(
        *joined, HZ, 16000
    )


def main():
    talks = [soundfile.read(file)[0][: 1 << 17] for file in sorted((data() / "speech").glob("*.flac"))]
    print("| Setting | Mean talker | Talkers pooled | Speech-shaped noise | Attack, ms | Release, ms |")
    print("|---|---|---|---|---|---|")
    for ratio, attack, release in SETTINGS:
        more = f"uncertainty = 0\n[compression]\nratio = {ratio}\n"
        more += f"attack_ms = {attack}\nrelease_ms = {release}"
        with tempfile.TemporaryDirectory() as folder:
            design = stapes.design(measured_project(Path(folder), "N2", more, max_output_db_spl=115))
        fits = [design.wearer.fits[level] for level in LEVELS]
        wanted = np.array(
            [np.interp(HZ, f.frequencies_hz, np.minimum(f.target_db, f.allowed_db)) for f in fits]
        )
        spoken = np.array([speech_gains_db(design, talks, level) for level in LEVELS])
        errors = [
            gains - wanted for gains in (spoken[:, 0], spoken[:, 1], gain_curves(design, LEVELS, HZ).gains_db)
        ]
        cells = [" / ".join(f"{row[np.abs(row).argmax()]:+.1f}" for row in error) for error in errors]
        times = np.mean([settling_ms(design, shift / 16000) for shift in range(0, 64, 7)], axis=0)
        print(f"| {ratio}, {attack}, {release} | {' | '.join(cells)} | {times[0]:.1f} | {times[1]:.0f} |")


if __name__ == "__main__":
    main()

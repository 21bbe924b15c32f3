"""Stable gain and fit error on the ten standard audiograms and eight measured feedback paths."""

import tempfile
from pathlib import Path

import numpy as np
from projects import AUDIOGRAMS, measured_project

import stapes

SETTINGS = {"No canceller": "taps = 0", "`uncertainty = 0`": "uncertainty = 0", "Default": ""}


def main():
    print("| Setting | Stable flat gain, dB | Mean fit error, dB | Its excess over the limit, dB |")
    print("|---|---|---|---|")
    for name, setting in SETTINGS.items():
        with tempfile.TemporaryDirectory() as folder:
            wearers = [
                stapes.design(measured_project(Path(folder), ear, setting)).wearer for ear in AUDIOGRAMS
            ]
        error = np.mean([wearer.fit.error_db for wearer in wearers])
        least = np.mean([wearer.fit.least_error_db for wearer in wearers])
        flat_db = wearers[0].certificate.bound.flat_gain_db()
        print(f"| {name} | {flat_db:.1f} | {error:.2f} | {error - least:.2f} |")


if __name__ == "__main__":
    main()

"""How much of alarms and music noise reduction keeps, in noise that is as loud as they are or quieter."""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from alarms_material import SOUNDS, gains_db
from enhancement import SYSTEMS
from enhancement_material import RATE, noises

from stapes.generator.readers.audio import read_audio

SNRS_DB = (0, 10, 40)
LEVELS_DB_SPL = (45, 65, 90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=["learned-30"])
    parser.add_argument("--snrs", nargs="+", type=float, default=SNRS_DB, help="in dB")
    parser.add_argument("--recordings", nargs="+", type=Path, default=[], help="in place of the made sounds")
    options = parser.parse_args()
    sounds = {file.stem: read_audio(file, RATE)[0] for file in options.recordings} or SOUNDS
    print(f"Gain in dB over five noises at {LEVELS_DB_SPL} dB SPL: mean / worst case / worst two seconds.\n")
    print("| System | Sound |", " | ".join(f"SNR {snr_db:g} dB" for snr_db in options.snrs), "|")
    print("|---" * (len(options.snrs) + 2) + "|")
    for name in options.systems:
        system = SYSTEMS[name]()
        for title, sound in sounds.items():
            cells = []
            for snr_db in options.snrs:
                cases = product(noises(), LEVELS_DB_SPL)
                whole, worst = np.transpose([gains_db(system, sound, n, snr_db, level) for n, level in cases])
                cells.append(f"{whole.mean():.1f} / {whole.min():.1f} / {worst.min():.1f}")
            print(f"| {name} | {title} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

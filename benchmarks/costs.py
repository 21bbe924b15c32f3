"""What whole devices cost on the Cortex-M4, as `stapes verify` reports it."""

import tempfile
from pathlib import Path

from projects import measured_project

import stapes

DENOISERS = ("tracker", "learned")
AIDS = {
    "Linear aid, fixed canceller": "adaptive = false",
    "Linear aid": "",
    "Aid with `learned` and compression": "[enhancement]\n[compression]",
}


def row(name, folder):
    report = stapes.verify(folder)
    assert report.passed
    costs = report.verification.costs["cortex-m4"]
    rates = f"{costs.instructions_per_second / 1e6:.1f} | {costs.cycles_per_second / 1e6:.1f}"
    worst = costs.lowest_clock_hz / costs.cycles_per_second
    print(f"| {name} | {rates} | {worst:.2f} | {costs.ram_bytes:,} | {costs.flash_bytes:,} |", flush=True)


def main():
    print("| Device | M instructions/s | M cycles/s | Worst block over the mean | RAM, B | Flash, B |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for method in DENOISERS:
            (folder / "stapes.toml").write_text(f'[enhancement]\nmethod = "{method}"\n')
            row(f"Denoiser, `{method}`", folder)
        for name, more in AIDS.items():
            row(name, measured_project(folder, "N4", more))


if __name__ == "__main__":
    main()

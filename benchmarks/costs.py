"""What whole devices cost on the Cortex-M4, as `stapes verify` reports it."""

import tempfile
from pathlib import Path

import speex
from projects import measured_project

import stapes
from stapes.sim.trials import speech
from stapes.targets import all_targets

DENOISERS = ("tracker", "learned")
WHOLE = "[enhancement]\n[compression]"
AIDS = {
    "Linear aid, fixed canceller": "adaptive = false",
    "Linear aid": "",
    "Aid with `learned` and compression": WHOLE,
}


def row(name, folder):
    report = stapes.verify(folder)
    assert report.passed
    costs = report.verification.costs["cortex-m4"]
    rates = f"{costs.instructions_per_second / 1e6:.1f} | {costs.cycles_per_second / 1e6:.1f}"
    worst = costs.lowest_clock_hz / costs.cycles_per_second
    print(f"| {name} | {rates} | {worst:.2f} | {costs.ram_bytes:,} | {costs.flash_bytes:,} |", flush=True)
    return costs


def speex_row(design):
    """The build with the fewest instructions, on the sound that `verify` counts ours on."""
    instructions, cycles, build = min(speex.costs(all_targets()["cortex-m4"], speech(design, 2)))
    print(f"| SpeexDSP's denoiser, {build} | {instructions / 1e6:.1f} | {cycles / 1e6:.1f} | | | |")
    return instructions


def main():
    print("| Device | M instructions/s | M cycles/s | Worst block over the mean | RAM, B | Flash, B |")
    print("|---|--:|--:|--:|--:|--:|")
    denoisers = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for method in DENOISERS:
            (folder / "stapes.toml").write_text(f'[enhancement]\nmethod = "{method}"\n')
            denoisers[method] = row(f"Denoiser, `{method}`", folder)
        peer = speex_row(stapes.design(folder))
        for name, more in AIDS.items():
            row(name, measured_project(folder, "N4", more))
        row('The same, `optimize = "size"`', measured_project(folder, "N4", WHOLE, optimize="size"))
    print()
    for method, costs in denoisers.items():
        print(f"`{method}` takes {costs.instructions_per_second / peer:.1%} of SpeexDSP's instructions.")


if __name__ == "__main__":
    main()

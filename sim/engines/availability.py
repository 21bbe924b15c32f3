"""Says what runs each target on this machine, without loading any of it."""

import os
import shutil
from importlib import metadata

from stapes.targets import Target

QEMU = "qemu-system-arm"


def missing_emulator(target: Target) -> str:
    """How to get the emulator that the target needs, if this machine lacks it."""
    if not target.qemu_machine or (os.name == "posix" and shutil.which(QEMU)):
        return ""
    return f"running it needs QEMU 7.2 or later: `apt install {QEMU}` (Linux, WSL) or `brew install qemu`"


def describe_engine(target: Target) -> str:
    """One line for users, such as "compiled by ziglang 0.17.1, run in unicorn 2.1.4"."""
    if missing := missing_emulator(target):
        return f"builds, but {missing}"
    try:
        compiler = f"ziglang {metadata.version('ziglang')}"
        emulator = "QEMU" if target.qemu_machine else f"unicorn {metadata.version('unicorn')}"
    except metadata.PackageNotFoundError as error:
        return f"not available: run `pip install {error.name}`"
    return f"compiled by {compiler}, run {f'in {emulator}' if target.emulated else 'on this machine'}"

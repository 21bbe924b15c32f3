"""Projects for tests: the starter, with changes."""

import json
import re
import shutil
import tomllib

import numpy as np
import pytest

import stapes
from stapes.generator.emit import emit
from stapes.generator.output import write_folder
from stapes.generator.spec import Require
from stapes.sim.signals import to_samples
from stapes.sim.verification import verify_firmware
from stapes.targets import all_targets

STANDARD_AUDIOGRAMS = ["N1", "N2", "N3", "N4", "N5", "N6", "N7", "S1", "S2", "S3"]
NO_FEEDBACK = {"paths": []}
FIXED = {"adaptive": False}


def project(folder, files=None, **sections):
    """Write the starter with each section's keys replaced. None removes a key or a section."""
    stapes.new(folder)
    spec = tomllib.loads((folder / "stapes.toml").read_text())
    lines = [f"format = {spec.pop('format')}"]
    for name, keys in ({"require": None} | sections).items():
        spec[name] = None if keys is None else spec.get(name, {}) | keys
    for name, keys in spec.items():
        if keys is not None:
            lines += [f"[{name}]", *(f"{k} = {_toml(v)}" for k, v in keys.items() if v is not None)]
    (folder / "stapes.toml").write_text("\n".join(lines))
    for name, text in (files or {}).items():
        (folder / name).write_text(text)
    return folder


def flat_project(folder, gain_db, files=None, fitting=None, **sections):
    files = {"gains.csv": f"frequency_hz,gain_db\n250,{gain_db}\n6000,{gain_db}\n"} | (files or {})
    fitting = {"audiogram": None, "rule": None, "gains": "gains.csv"} | (fitting or {})
    return project(folder, files, fitting=fitting, **sections)


def measured_project(folder, data, listener, feedback=None, **sections):
    """A standard audiogram, with eight measured conditions of one microphone."""
    paths = [{"file": str(data / "feedback/openmha/maH_16k.csv"), "columns": list(range(1, 16, 2))}]
    fitting = {"audiogram": str(data / "audiograms/bisgaard2010.csv"), "listener": listener}
    return project(folder, fitting=fitting, feedback={"paths": paths} | (feedback or {}), **sections)


def denoiser(folder, enhancement=None, **device):
    return stapes.design(
        project(folder, device=device, fitting=None, feedback=None, enhancement=enhancement or {})
    )


def through(design, signal, engine="fixed"):
    """The output, in line with the input."""
    out = stapes.process(design, to_samples(np.pad(signal, (0, design.delay_samples))), engine=engine)
    return out[design.delay_samples :].astype(float)


def failures(design, folder, targets=("cortex-m4",), plant=None, compiler=None):
    """The checks that fail. `plant` is a file, a pattern in it and its replacement."""
    for target in targets:
        files = emit(design, all_targets()[target])
        if plant:
            name, pattern, replacement = plant
            text, count = re.subn(pattern, replacement, files[name].decode(), count=1)
            assert count, "the fault was not planted"
            files[name] = text.encode()
        write_folder(folder / target, files)
    result = verify_firmware(design, {t: folder / t for t in targets}, Require(), compiler=compiler)
    return [f"{check.name}: {check.detail}" for check in result.checks if not check.passed]


def need(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    return program


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{k} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value).replace("NaN", "nan")


def tone(hz, level_db_spl, seconds, rate=16000, full_scale_db_spl=115):
    peak = 32767 * 10 ** ((level_db_spl - full_scale_db_spl) / 20)
    return np.round(peak * np.sin(2 * np.pi * hz * np.arange(int(seconds * rate)) / rate)).astype(np.int16)


def rms_db(signal):
    return 10 * np.log10(np.mean(np.asarray(signal, float) ** 2) + 1e-20)

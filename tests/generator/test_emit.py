import json
import re
import subprocess

import numpy as np
import pytest
import soundfile

import stapes
from stapes.generator.emit import emit
from stapes.generator.output import write_folder
from stapes.generator.spec import Require
from stapes.sim.checks.exactness import replay
from stapes.sim.engines.elf import Elf
from stapes.sim.engines.firmware import start_firmware
from stapes.sim.engines.toolchain import WARNINGS, Toolchain
from stapes.sim.fixed.chain import FixedModel
from stapes.sim.trials import speech
from stapes.sim.verification import verify_firmware
from stapes.targets import all_targets
from support import need, project

GCC = {"portable": "gcc", "rv32imc": "riscv64-unknown-elf-gcc"}


@pytest.fixture(scope="module")
def whole_aid(tmp_path_factory):
    return stapes.design(project(tmp_path_factory.mktemp("whole"), enhancement={}, compression={}))


def firmware(design, folder, target="cortex-m4"):
    write_folder(folder, emit(design, all_targets()[target]))
    return folder


def test_the_same_spec_gives_the_same_bytes(tmp_path, starter):
    target = all_targets()["cortex-m4"]
    assert emit(stapes.design(stapes.new(tmp_path)), target) == emit(starter, target)


def test_the_manifest_holds_the_filters_that_run(starter):
    stages = json.loads(emit(starter, all_targets()["portable"])["manifest.json"])["stages"]
    q, g0 = (np.array(stages[n]["taps"]) / 2 ** stages[n]["frac_bits"] for n in ("compensation", "canceller"))
    assert np.array_equal(np.pad(g0, (stages["canceller"]["delay_samples"], 0)), starter.modelled_path())
    sound = speech(starter, 0.5, 60)
    assert np.abs(stapes.process(starter, sound) - np.convolve(sound, q)[: len(sound)])[1600:].max() <= 0.5


@pytest.mark.parametrize(
    "target", [name for name in all_targets() if name not in ("cortex-m7", "cortex-m33")]
)
def test_gcc_gives_the_same_bits(starter, tmp_path, target):
    compiler = need(GCC.get(target, "arm-none-eabi-gcc"))
    result = verify_firmware(
        starter, {target: firmware(starter, tmp_path, target)}, Require(), compiler=compiler
    )
    assert [check for check in result.checks if not check.passed] == []


@pytest.mark.parametrize("compiler", [None, "arm-none-eabi-gcc"])
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4"])
@pytest.mark.parametrize("level", ["-Os", "-O3"])
def test_it_needs_no_library_and_keeps_no_globals(whole_aid, tmp_path, compiler, target, level):
    toolchain = Toolchain(all_targets()[target], compiler and need(compiler))
    flags = [
        *WARNINGS,
        "-pedantic",
        "-Wno-overlength-strings",
        "-Wshadow",
        level,
        f"-I{tmp_path / 'include'}",
    ]
    for source in firmware(whole_aid, tmp_path, target).glob("src/*.c"):
        elf = Elf(toolchain.compile(source, source.with_suffix(".o"), flags))
        assert not elf.mutable_globals()
        assert all(name.startswith("aid_") for name in elf.undefined_symbols() | elf.exported_symbols())
        assert not re.search(r"\b(float|double)\b", source.read_text())


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_gcc_sees_the_effects_of_every_function(whole_aid, tmp_path, target):
    """GCC 12 can give a loop's address a base of zero, take that for a null pointer, and drop the calls."""
    toolchain = Toolchain(all_targets()[target], need("arm-none-eabi-gcc"))
    folder = firmware(whole_aid, tmp_path, target)
    for source in folder.glob("src/*.c"):
        dump = source.with_suffix(".dump")
        flags = [f"-I{folder / 'include'}", f"-fdump-tree-local-pure-const2={dump}"]
        toolchain.compile(source, source.with_suffix(".o"), flags)
        assert "NULL memory access" not in dump.read_text(), source.name


def test_optimising_for_size_keeps_the_samples_in_less_flash(tmp_path):
    designs = [
        stapes.design(project(tmp_path / goal, device={"optimize": goal}, enhancement={}, compression={}))
        for goal in ("speed", "size")
    ]
    assert (
        designs[0].stages.controls.device_id == designs[1].stages.controls.device_id
    )  # so fittings carry over
    passage, flash_bytes = FixedModel(designs[0]).process(speech(designs[0], 0.5, 90), traced=True), []
    for design in designs:
        folder, probes = firmware(design, tmp_path / design.device.optimize / "c"), FixedModel(design).probes
        with start_firmware(folder, design, probes, all_targets()["cortex-m4"]) as compiled:
            compiled.reset()
            replay(compiled, passage, probes)
            flash_bytes.append(compiled.costs(passage.heard[:16], passage.heard[:16], {}).flash_bytes)
    assert flash_bytes[1] < 0.85 * flash_bytes[0]
    assert "PRIVATE -Os" in (folder / "CMakeLists.txt").read_text()


def test_cmake_builds_the_example_and_it_equals_run(starter, tmp_path):
    source, folder = stapes.new(tmp_path) / "synthetic-speech.wav", firmware(starter, tmp_path / "a b")
    flags = "-DCMAKE_C_FLAGS=" + " ".join(WARNINGS)
    subprocess.run([need("cmake"), "-S", folder, "-B", tmp_path / "build", flags], check=True)
    subprocess.run(["cmake", "--build", tmp_path / "build"], check=True)
    command = [tmp_path / "build/process_wav", source, tmp_path / "out.wav"]
    subprocess.run(command, check=True)
    sound, out = (soundfile.read(file, dtype="int16")[0] for file in command[1:])
    assert np.array_equal(out, stapes.process(starter, sound))
    assert subprocess.run(command).returncode == 2


INTERLEAVED = """
#include "aid.h"
#include "Other.h"
int main(void) {
    static aid_state alone, first, second;
    static Other_state other;
    aid_init(&alone), aid_init(&first), aid_init(&second), Other_init(&other);
    int16_t expected[300][16], in[16], out[16];
    for (int pass = 0; pass < 2; pass++)
        for (int b = 0; b < 300; b++) {
            for (int n = 0; n < 16; n++) in[n] = (int16_t)((b * 977 + n * n * 131) % 4001 - 2000);
            aid_process(pass ? &first : &alone, in, pass ? out : expected[b]);
            for (int n = 0; pass && n < 16; n++) if (out[n] != expected[b][n]) return 1;
            if (pass) aid_process(&second, out, out), Other_process(&other, out, out);
        }
    return !expected[299][3];
}
"""


def test_instances_and_differently_named_firmwares_are_independent(starter, tmp_path):
    other = stapes.design(project(tmp_path, device={"name": "Other"}))
    folders = [firmware(starter, tmp_path / "a"), firmware(other, tmp_path / "b", "rv32imc")]
    (tmp_path / "main.c").write_text(INTERLEAVED)
    inputs = [part for f in folders for part in (f"-I{f / 'include'}", *f.glob("src/*.c"))]
    subprocess.run(
        [need("cc"), "-std=c99", *inputs, tmp_path / "main.c", "-o", tmp_path / "main"], check=True
    )
    assert subprocess.run([tmp_path / "main"]).returncode == 0

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import stapes
from support import FIXED, project

ROOT = Path(__file__).parents[2]


def cli(*arguments, cwd=None):
    command = [sys.executable, "-m", "stapes", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


def test_a_new_project_verifies_as_it_is(tmp_path):
    assert cli("new", tmp_path / "x").returncode == 0
    result = cli("verify", "--audio", "synthetic-speech.wav", cwd=tmp_path / "x")
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads((tmp_path / "x/report/report.json").read_text())
    costs = report["targets"]["cortex-m4"]
    assert report["passed"] and costs["bit_exact"]
    assert costs["cycles_per_second"] > costs["instructions_per_second"] > 16000 * 80 / 2
    assert costs["flash_bytes"] > 160 and costs["ram_bytes"] > costs["stack_bytes"] > 0
    assert sum(costs["stage_cycles_per_second"].values()) == pytest.approx(
        costs["cycles_per_second"], rel=0.2
    )
    assert costs["lowest_clock_hz"] == 1000 * costs["worst_block_cycles"]
    html = (tmp_path / "x/report/report.html").read_text()
    assert html.count("<img") >= 3 and "NAL-RP" in html and "synthetic-speech.wav" in html
    assert not re.search(r"(src|href)=\"(?!data:)", html)


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    result = cli("new", "نعم", cwd=tmp_path)
    assert result.returncode == 0 and r"\u0646" in result.stdout


def test_the_example_is_the_starter(tmp_path):
    for file in stapes.new(tmp_path).iterdir():
        assert (ROOT / "examples/hearing-aid" / file.name).read_bytes() == file.read_bytes()


def test_a_missed_requirement_is_status_1(tmp_path):
    result = cli(
        "verify",
        project(tmp_path, feedback=FIXED, require={"ram_bytes": 100, "delay_ms": 5}),
        "-o",
        tmp_path / "out",
    )
    assert result.returncode == 1
    assert (
        "FAIL  require.ram_bytes on cortex-m4" in result.stdout and "ok    require.delay_ms" in result.stdout
    )
    assert json.loads((tmp_path / "out/report.json").read_text())["passed"] is False


def test_bad_input_is_status_2_and_leaves_the_last_build(tmp_path):
    stapes.build(project(tmp_path))
    before = (tmp_path / "firmware/manifest.json").read_bytes()
    (tmp_path / "audiogram.csv").write_text("frequency_hz,threshold_db_hl\n500,inf\n1000,40\n2000,50\n")
    result = cli("build", tmp_path)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert re.search(r"stapes\.toml: fitting.audiogram: .*audiogram\.csv", result.stderr)
    assert (tmp_path / "firmware/manifest.json").read_bytes() == before


def test_targets_are_listed():
    assert {"portable", "cortex-m4", "rv32imc"} <= {
        line.split()[0] for line in cli("targets").stdout.splitlines()
    }


def test_verify_checks_an_edited_folder_as_it_is(tmp_path):
    folder = stapes.verify(project(tmp_path, feedback=FIXED)).html.parent / "firmware/cortex-m4"
    limiter, files = folder / "src/aid_limiter.c", set(folder.rglob("*"))
    limiter.write_text(limiter.read_text().replace("HOLD_BLOCKS 8", "HOLD_BLOCKS 7"))
    report = stapes.verify(tmp_path, firmware=folder)
    assert not report.passed and set(folder.rglob("*")) == files
    assert json.loads(report.json.read_text())["targets"]["cortex-m4"]["bit_exact"] is False


def test_users_text_stays_text_in_the_report(tmp_path):
    paths = project(tmp_path) / "synthetic-paths.csv"
    paths.write_text(paths.read_text().replace("phone", "<script>$\\x$ 耳"), "utf-8")
    (tmp_path / "audiogram.csv").write_text("frequency_hz,threshold_db_hl\n250,90\n6000,90\n")
    spec = tmp_path / "stapes.toml"
    spec.write_text(spec.read_text() + "\ntaps = 0\n")
    html = stapes.verify(tmp_path, targets=["portable"]).html.read_text("utf-8")
    assert "<script>" not in html and "&lt;script&gt;" in html


def test_run_replaces_only_its_own_output(tmp_path, starter):
    source, out = project(tmp_path) / "synthetic-speech.wav", tmp_path / "out.wav"
    stapes.run(tmp_path, source, out)
    assert cli("run", tmp_path, source, out, "--path", 2, "--engine", "host").returncode == 0
    sound = soundfile.read(source, dtype="int16")[0]
    assert np.array_equal(soundfile.read(out, dtype="int16")[0], stapes.process(starter, sound, path=2))
    for taken in (source, out):
        with pytest.raises(stapes.InputError, match="write elsewhere"):
            stapes.run(tmp_path, out, taken)
    assert np.array_equal(soundfile.read(source, dtype="int16")[0], sound)


def test_new_keeps_what_is_there(tmp_path):
    (tmp_path / "stapes.toml").write_text("mine")
    with pytest.raises(stapes.InputError, match="is in the way"):
        stapes.new(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_state_too_large_fails_with_no_core_to_measure_on(tmp_path):
    assert not stapes.verify(
        project(tmp_path, feedback=FIXED, require={"ram_bytes": 10}), targets=["portable"]
    ).passed


@pytest.mark.parametrize("arguments", [["build", "x" * 300], ["verify", "--compiler", "gcc"]])
def test_what_the_system_refuses_is_bad_input(tmp_path, arguments):
    result = cli(*arguments, cwd=project(tmp_path))
    assert result.returncode == 2 and "Traceback" not in result.stderr

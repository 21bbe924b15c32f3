import dataclasses
import re

import numpy as np
import pytest

import stapes
from stapes.targets import all_targets
from support import FIXED, NO_FEEDBACK, failures, flat_project, measured_project, project


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    return stapes.design(project(tmp_path_factory.mktemp("fixed"), feedback=FIXED))


@pytest.mark.parametrize("target", all_targets())
def test_every_target_equals_the_model(starter, tmp_path, target):
    assert failures(starter, tmp_path, [target]) == []


@pytest.mark.parametrize(
    ("taps", "block", "rate"),
    [(1, 1, 8000), (3, 7, 24000), (5, 160, 48000), (63, 16, 32000), (32, 256, 8000)],
)
def test_odd_sizes(tmp_path, taps, block, rate):
    device = {"block_samples": block, "sample_rate_hz": rate}
    feedback = {"taps": taps, "delay_samples": 2 * block + 1}
    design = stapes.design(project(tmp_path, device=device, fitting={"taps": taps}, feedback=feedback))
    assert failures(design, tmp_path, [("cortex-m4", "cortex-m0plus", "rv32imc")[block % 3]]) == []


@pytest.mark.parametrize("gain_db", [-20, 36.65, 70])
def test_extreme_gains(tmp_path, gain_db):
    design = stapes.design(flat_project(tmp_path, gain_db, feedback=NO_FEEDBACK))
    assert failures(design, tmp_path, ["cortex-m0plus"]) == []


def test_a_path_so_strong_that_it_clips_the_microphone(tmp_path):
    files = {"synthetic-paths.csv": "0.0\n1.5\n-2\n0.7\n"}
    design = stapes.design(project(tmp_path, files, device={"max_output_db_spl": 115}))
    assert design.stages.canceller.can_clip
    assert failures(design, tmp_path) == []


@pytest.mark.parametrize(
    ("plant", "verdict"),
    [
        (
            ("src/aid_ops.h", r"\+ 1\) >> 1", "+ 0) >> 1"),
            r"the (canceller|limiter) first differs at sample \d+",
        ),
        (
            ("src/aid_fitting.c", r"(-?\d+),\n};", r"\1 + 1,\n};"),
            "the compensation first differs at sample",
        ),
        (
            ("src/aid_canceller.c", r"saturate16\(in", "(int16_t)(in"),
            "adversarial.*the canceller first differs",
        ),
        (
            ("src/aid_limiter.c", r"peak = abs32\(wide\[n\]\)", "peak = abs32(wide[n & ~1])"),
            "the limiter first differs",
        ),
        (
            ("src/aid_limiter.c", r"peak <= limit\)", "peak <= limit + 8)"),
            "the limiter first differs",
        ),
        (
            ("src/aid_limiter.c", r"int32_t gain_q30 = l", "static int32_t gain_q30; gain_q30 += l"),
            "outside its state",
        ),
        (("include/aid.h", r"RATE_HZ 16000", "RATE_HZ 48000"), "the header's constants"),
        (("manifest.json", r'"limit": ', '"limit": 1'), "manifest.json does not describe"),
        (("src/aid.c", r"size_t i = 0", "size_t i = 40"), "C equals the model"),
        (("src/aid.c", r"i < sizeof", "i <= sizeof"), "wrote outside"),
        (("src/aid_limiter.c", r"\(\(uint32_t\)peak << zeros\)", "((uint32_t)(peak << zeros))"), "UBSan"),
        (("src/aid_limiter.c", r"return held;", "return held"), "compiling"),
    ],
)
def test_planted_faults_are_found(fixed, tmp_path, plant, verdict):
    assert re.search(verdict, "\n".join(failures(fixed, tmp_path, plant=plant)))


def test_a_model_that_strays_from_the_reference_fails(starter, tmp_path):
    compensation = starter.stages.compensation
    taps = dataclasses.replace(compensation.taps, real=compensation.taps.real * 1.02)
    stages = dataclasses.replace(starter.stages, compensation=dataclasses.replace(compensation, taps=taps))
    (failure,) = failures(dataclasses.replace(starter, stages=stages), tmp_path, ["portable"])
    assert failure.startswith("Model follows the reference: compensation")


def test_a_delay_wrong_by_one_sample_is_heard_as_a_howl(tmp_path):
    design = stapes.design(flat_project(tmp_path, 40, feedback=FIXED))
    late = tuple(dataclasses.replace(path, measured=np.pad(path.measured, (1, 0))) for path in design.paths)
    (failure,) = failures(dataclasses.replace(design, paths=late), tmp_path, ["portable"])
    assert re.match(r"No howl in closed loop: howls at 10\d dB SPL with the path 'normal'", failure)


def test_trusting_the_measured_paths_alone_can_howl_with_none(tmp_path, data):
    design = stapes.design(measured_project(tmp_path, data, "N6", FIXED | {"uncertainty": 0}))
    (failure,) = failures(design, tmp_path, ["portable"])
    assert re.fullmatch(r"No howl in closed loop: howls at 10\d dB SPL with no path", failure)


@pytest.mark.parametrize("listener", ["N2", "N4", "N7", "S2"])
def test_the_defaults_stay_quiet_on_measured_paths(tmp_path, data, listener):
    assert failures(stapes.design(measured_project(tmp_path, data, listener)), tmp_path, []) == []


def test_loud_microphone_noise_is_no_howl(tmp_path):
    device = {"input_full_scale_db_spl": 130, "output_full_scale_db_spl": 120, "max_output_db_spl": 90}
    design = stapes.design(flat_project(tmp_path, 55, device=device, feedback=NO_FEEDBACK))
    assert failures(design, tmp_path, ["portable"]) == []

import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stapes
from stapes.generator.emit import emit
from stapes.generator.fitting import Status, check_fitting, encode_fitting
from stapes.generator.output import write_folder
from stapes.sim.checks.exactness import replay
from stapes.sim.engines.firmware import start_firmware
from stapes.sim.events import Refit, Trim, Volume
from stapes.sim.fixed.chain import FixedModel
from stapes.sim.reference.chain import ReferenceModel
from stapes.sim.signals import adversarial
from stapes.sim.trials import speech
from stapes.targets import all_targets
from support import FIXED, project, rms_db, tone

MILD = {"mild.csv": "frequency_hz,threshold_db_hl\n250,20\n6000,40\n"}


@pytest.fixture(scope="module")
def aid(tmp_path_factory):
    """A compressing aid's folder and design, and a fitting for a milder loss."""
    folder = project(tmp_path_factory.mktemp("aid"), MILD, compression={}, feedback=FIXED)
    return folder, stapes.design(folder), stapes.fit(folder, folder / "mild.csv", folder / "mild.bin")


@pytest.fixture(scope="module")
def running(aid):
    folder, design, _ = aid
    write_folder(folder / "firmware", emit(design, all_targets()["cortex-m4"]))
    probes, host = FixedModel(design).probes, all_targets()["portable"]
    with start_firmware(folder / "firmware", design, probes, host, sanitize=True) as firmware:
        yield firmware


def play(model, *script):
    outs = [model.process(x) if isinstance(x, np.ndarray) else model.control(x) for x in script]
    return np.concatenate(
        [getattr(o, "out", o) for o, x in zip(outs, script, strict=True) if isinstance(x, np.ndarray)]
    )


def test_a_loaded_fitting_equals_one_that_was_built_in(aid, running):
    folder, design, mild = aid
    sound, built = speech(design, 0.5), FixedModel(mild.design)
    running.reset()
    assert running.control(Refit((folder / "mild.bin").read_bytes())) is Status.OK
    replay(running, built.process(sound, traced=True), built.probes)


def test_a_changeover_makes_no_click(aid):
    _, design, mild = aid
    sound = tone(500, 70, 0.3)
    out = play(FixedModel(design), sound, Refit(mild.data), sound).astype(float)
    bend = np.abs(np.diff(out, 2))
    assert bend[4700:].max() <= 1.25 * bend[3200:4700].max()
    assert rms_db(out[-1600:]) == pytest.approx(rms_db(stapes.process(mild.design, sound)[-1600:]), abs=0.05)
    assert rms_db(out[-1600:]) < rms_db(out[3200:4800]) - 3


def test_the_reference_follows_every_control(aid):
    _, design, mild = aid
    sound = speech(design, 0.2, 75)
    script = [sound, Volume(-60), sound, Trim(-20, -30), Refit(mild.data), sound, Volume(0), sound]
    fixed, reference = play(FixedModel(design), *script), play(ReferenceModel(design), *script)
    assert rms_db(fixed) - rms_db(fixed - reference) > 35


def test_volume_and_trim_attenuate_and_outlast_a_fitting(tmp_path):
    design, sound = stapes.design(project(tmp_path, feedback=FIXED | {"taps": 0})), tone(1000, 60, 0.3)
    own = Refit(encode_fitting(design.stages.controls))
    out = play(FixedModel(design), Volume(-125), Trim(-10, -20), own, sound)
    assert rms_db(out[-1600:]) - rms_db(stapes.process(design, sound)[-1600:]) == pytest.approx(
        -15.5, abs=0.1
    )


def test_a_true_trim_gives_a_sensitive_unit_the_nominal_loop(aid):
    _, design, _ = aid
    sound, path = speech(design, 0.5, 70), design.paths[3].taps
    nominal = FixedModel(design, path).process(sound).out
    trimmed = play(FixedModel(design, 4 * path), Trim(-60, -60), 2 * sound)
    assert rms_db(nominal) - rms_db(2 * trimmed - nominal) > 30


def test_counters(aid):
    model = FixedModel(aid[1])
    trace = model.process(np.concatenate([tone(1000, 50, 0.2), tone(2000, 115, 0.1) | 1]), traced=True).trace
    limited, clipped = (
        model.probes.block.read(trace, *n)[:, 0]
        for n in [("limiter", "limited_blocks"), ("controls", "clipped_samples")]
    )
    assert limited[199] == clipped[199] == 0
    assert limited[-1] > 5 and clipped[-1] >= 100


@settings(max_examples=15)
@given(st.integers(0, 999))
def test_any_accepted_fitting_is_safe(aid, running, seed):
    design, rng = aid[1], np.random.default_rng(seed)
    controls, model = design.stages.controls, FixedModel(design)
    words = np.concatenate(
        [rng.choice([f.low, f.high, rng.integers(f.low, f.high)], len(f.values)) for f in controls.fields]
    )
    taps = words[controls.places["taps"]]
    taps[:] = np.trunc(taps * 65535 / np.abs(taps).sum())
    event = Refit(encode_fitting(controls, words))
    running.reset()
    assert running.control(event) is model.control(event) is Status.OK
    passage = model.process(adversarial(design)[4800:20800], traced=True)
    replay(running, passage, model.probes)
    assert np.abs(passage.out).max() <= words[0] <= design.stages.limiter.limit


def test_each_word_past_its_range_is_refused(aid, running):
    controls = aid[1].stages.controls
    for field in controls.fields:
        for value in {field.low - 1, field.high + 1} - {-32769, 32768}:
            words = controls.words
            words[controls.places[field.name].stop - 1] = value
            assert running.control(Refit(encode_fitting(controls, words))) is Status.OUT_OF_RANGE
    words = controls.words
    words[controls.places["taps"]] = 2048
    assert running.control(Refit(encode_fitting(controls, words))) is Status.OUT_OF_RANGE


@pytest.mark.parametrize(
    ("sections", "status"),
    [
        ({"device": {"max_output_db_spl": 100}, "compression": {"ratio": 3}}, Status.OK),
        ({"device": {"max_output_db_spl": 110}}, Status.OUT_OF_RANGE),
        ({"device": {"output_full_scale_db_spl": 116}}, Status.WRONG_DEVICE),
        ({"feedback": FIXED | {"delay_samples": 33}}, Status.WRONG_DEVICE),
        ({"feedback": FIXED | {"uncertainty": 0}}, Status.WRONG_DEVICE),
        ({"compression": None}, Status.WRONG_DEVICE),
    ],
)
def test_a_fitting_is_tied_to_its_device(aid, running, tmp_path, sections, status):
    folder = project(tmp_path, **({"compression": {}, "feedback": FIXED} | sections))
    data = stapes.fit(folder, folder / "audiogram.csv", folder / "f.bin").data
    assert running.control(Refit(data)) is check_fitting(aid[1].stages.controls, data) is status


DAMAGE = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "aid.h"
static aid_state state, before;
static uint8_t good[AID_FITTING_BYTES];
static int refused(size_t size, int bit) {
    uint8_t *bytes = malloc(size);
    memcpy(bytes, good, size);
    if (bit >= 0) bytes[bit / 8] ^= 1 << bit % 8;
    const aid_status status = aid_load_fitting(&state, bytes, size);
    free(bytes);
    return status != AID_OK && !memcmp(&state, &before, sizeof state);
}
int main(void) {
    int count = 0;
    if (fread(good, 1, sizeof good, stdin) != sizeof good) return 1;
    aid_init(&state), memcpy(&before, &state, sizeof state);
    for (size_t size = 0; size < sizeof good; size++) count += refused(size, -1);
    for (int bit = 0; bit < 8 * AID_FITTING_BYTES; bit++) count += refused(sizeof good, bit);
    printf("%d %d", count, aid_load_fitting(&state, good, sizeof good));
}
"""


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_every_truncation_and_bit_flip_is_refused_under_asan_and_ubsan(aid, running, tmp_path):
    folder, _, mild = aid
    (tmp_path / "main.c").write_text(DAMAGE)
    sources = [f"-I{folder / 'firmware/include'}", *folder.glob("firmware/src/*.c"), tmp_path / "main.c"]
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-static-libasan"]
    subprocess.run(["gcc", *flags, *sources, "-o", tmp_path / "main"], check=True)
    done = subprocess.run(
        [tmp_path / "main"],
        input=mild.data,
        capture_output=True,
        check=True,
        env={"ASAN_OPTIONS": "detect_leaks=0"},
    )
    assert done.stdout.decode() == f"{9 * len(mild.data)} 0"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_output_db_spl": 106}, "from 60 to"),
        ({"ear": "both"}, "ear"),
        ({"output": "mild.csv"}, "in the way"),
    ],
)
def test_fit_refuses_bad_arguments(aid, options, words):
    folder = aid[0]
    with pytest.raises(stapes.InputError, match=words):
        stapes.fit(folder, folder / "mild.csv", folder / options.pop("output", "x.bin"), **options)


def test_a_fitting_with_more_input_levels_suits_the_same_firmware(aid):
    folder, design, _ = aid
    (folder / "g.csv").write_text("frequency_hz,50,60,70,80,90\n250,20,17,14,11,8\n6000,20,17,14,11,8\n")
    data = stapes.fit(folder, folder / "g.csv", folder / "g.bin", gains=True).data
    assert check_fitting(design.stages.controls, data) is Status.OK

import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stapes
from speaking import LABELS, say, word_project
from stapes.generator.design.boundaries import Boundaries
from stapes.generator.emit import emit
from stapes.generator.output import write_folder
from stapes.sim.checks.recognition import verify_recognition
from stapes.sim.engines.listener import start_listener
from stapes.sim.engines.toolchain import WARNINGS, Toolchain
from stapes.sim.fixed import frontend
from stapes.sim.fixed.boundaries import FixedBoundaries
from stapes.sim.fixed.recogniser import FixedListener, Status
from stapes.sim.fixed.regression import Voice
from stapes.sim.listener import NO_WORD, Mode
from stapes.sim.reference.boundaries import ReferenceBoundaries
from stapes.sim.signals import to_samples, whole_blocks
from stapes.targets import all_targets

AWKWARD_LABELS = ('a"b\\??/ */', "A-b", "نعم1")


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    return stapes.design(word_project(tmp_path_factory.mktemp("words")))


@pytest.fixture(scope="module")
def engines(design):
    with ExitStack() as stack:
        yield {name: stack.enter_context(start_listener(design, name)) for name in ("fixed", "host")}


@pytest.fixture(params=["fixed", "host"])
def listener(request, engines):
    engines[request.param].init()
    return engines[request.param]


def stream(*words, noise=10):
    return whole_blocks(
        np.concatenate([say(w, n, margin_s=0.5, noise=noise) for n, w in enumerate(words)]), 16
    )


def teach(listener, count=5):
    for take in range(count):
        listener.hear_clip(say(take % 3, take))
    return listener.save_adaptation()


def failures(design, folder, target="portable", plant=None):
    files = emit(design, all_targets()[target])
    if plant:
        name, old, new = plant
        assert old.encode() in files[f"src/aid_{name}.c"]
        files[f"src/aid_{name}.c"] = files[f"src/aid_{name}.c"].replace(old.encode(), new.encode(), 1)
    write_folder(folder, files)
    result = verify_recognition(design, {target: folder})
    assert bool(result.faulty) == bool(plant)
    return [f"{check.name}: {check.detail}" for check in result.checks if not check.passed]


def words_found(*runs):
    boundaries = FixedBoundaries(Boundaries(200))
    return [n for db, frames in runs for _ in range(frames) if (n := boundaries.process(db << 7))]


@given(st.lists(st.tuples(st.integers(-32768, 32767) | st.integers(4000, 9000), st.integers(1, 60))))
def test_boundaries_equal_their_reference(runs):
    fixed, reference = FixedBoundaries(Boundaries(200)), ReferenceBoundaries(Boundaries(200))
    for energy_q7 in (energy for energy, frames in runs for _ in range(frames)):
        assert fixed.process(energy_q7) == reference.process(energy_q7 / 128)
        assert fixed.floor == 512 * reference.floor


def test_boundaries_take_words_and_leave_clicks_and_long_sounds():
    margins = Boundaries(200).lead_frames + Boundaries(200).pause_frames
    assert words_found((40, 50), (70, 20), (40, 10), (70, 20), (40, 50)) == pytest.approx(
        [50 + margins], abs=3
    )
    assert not words_found((40, 50), (90, 2), (40, 50))
    assert not words_found((40, 50), *[(70, 20), (40, 10)] * 8, (40, 50))


@pytest.mark.parametrize(("before", "after"), [(13, 70), (70, 30)])
def test_boundaries_follow_the_noise_floor(before, after):
    assert len(words_found((before, 300), (after, 300), (after + 20, 40), (after, 50))) == 1


def test_a_stream_gives_its_words_in_order(listener):
    words = listener.hear(stream(2, 0, 1, 1))
    assert [word.index for word in words] == [2, 0, 1, 1]
    assert [word.end_sample / 8000 for word in words] == pytest.approx([1.3, 2.8, 4.3, 5.8], abs=0.15)


def test_a_burst_of_noise_is_rejected_unless_rejection_is_off(listener):
    burst = to_samples(np.random.default_rng(0).standard_normal(12000) * np.repeat([10, 3000, 10], 4000))
    before = listener.save_adaptation()
    assert [word.index for word in listener.hear(burst)] == [NO_WORD]
    learned = slice(24, -4)  # between the header and trusts, and the checksum
    assert listener.save_adaptation()[learned] == before[learned]
    listener.reject(False)
    assert [word.index >= 0 for word in listener.hear(burst)] == [True]


@pytest.mark.parametrize("mode", [Mode.FIND_WORDS, Mode.KEY_DOWN])
def test_an_overrun_is_counted_and_drops_only_the_word_that_it_cut(listener, mode):
    before, stall, after = np.split(stream(0), [3200, 3200 + 28 * 80])
    listener.listen(mode)
    words = listener.hear(before) + listener.hear(stall, stalled=True) + listener.hear(after)
    listener.listen(Mode.FIND_WORDS)
    assert [word.index for word in words + listener.hear(stream(1))] == [1]
    assert listener.overruns == 3


def test_a_stall_within_the_buffer_loses_nothing(listener):
    sound = stream(0, 1)
    parts = np.split(sound, range(2000, len(sound), 2000))
    late = [word for part in parts for word in listener.hear(part, stalled=True)]
    listener.init()
    assert len(late) == 2 and late == listener.hear(sound)


def test_with_the_key_up_nothing_is_heard(listener):
    listener.listen(Mode.KEY_UP)
    assert not listener.hear(stream(0, 1))


def test_a_held_clip_is_heard_as_training_hears_it(listener, design):
    clip = say(1)[:7680]
    frames = frontend.clip_features(design.recogniser.frontend, clip)
    expected = FixedListener(design).decoder.hear(frames, False, True)
    assert listener.hear_clip(clip).scores == tuple(expected.scores)


@pytest.mark.parametrize("before_s", [0, 1.4, 3.3, 6])
def test_a_long_clip_is_heard_about_its_loudest_part(listener, before_s):
    quiet = to_samples(10 * np.random.default_rng(0).standard_normal(6 * 8000))
    assert listener.hear_clip(np.insert(quiet, int(before_s * 8000), say(2))).nearest == 2


def test_freezing_stops_all_learning_but_enrolment(listener):
    fresh = listener.save_adaptation()
    listener.freeze(True)
    assert teach(listener) == fresh
    listener.enrol(2)
    assert listener.hear_clip(0 * say(0)).index == NO_WORD  # silence does not use the label up
    assert [listener.hear_clip(say(0)).index for _ in range(2)] == [2, 0]
    assert listener.save_adaptation() != fresh
    listener.reset_adaptation()
    assert listener.save_adaptation() == fresh


def test_a_saved_state_carries_over_to_another_engine(engines):
    model, c = engines.values()
    model.init(), c.init()
    unadapted = c.hear_clip(say(1, 9)).scores
    assert c.restore_adaptation(teach(model)) == Status.OK
    assert c.hear_clip(say(1, 9)).scores == model.hear_clip(say(1, 9)).scores != unadapted


def test_every_truncation_and_bit_flip_is_refused_and_changes_nothing(tmp_path, design):
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "aid.h"
        static aid_state state, before;
        static uint8_t saved[AID_SAVED_BYTES];
        int main(void) {
            size_t refused = 0, size = fread(saved, 1, sizeof saved, stdin);
            aid_init(&state), aid_init(&before);
            for (size_t i = 0; i < size; i++) {
                refused += aid_restore_adaptation(&state, saved, i) == AID_BAD_SIZE;
                for (int bit = 0; bit < 8; bit++) {
                    saved[i] ^= 1 << bit;
                    refused += aid_restore_adaptation(&state, saved, size) != AID_OK;
                    saved[i] ^= 1 << bit;
                }
            }
            int same = !__builtin_memcmp(&state, &before, sizeof state);
            int bad = aid_save_adaptation(&state, 4, saved, size) == AID_BAD_SIZE
                && aid_save_adaptation(&state, 2, saved, 4) == AID_BAD_SIZE
                && aid_enrol(&state, AID_WORDS) == AID_OUT_OF_RANGE && !*aid_label(AID_NO_WORD);
            printf("%zu %d %d %d", refused, same, bad, aid_restore_adaptation(&state, saved, size));
        }""")
    saved = teach(FixedListener(design))
    done = subprocess.run([link(design, tmp_path)], input=saved, capture_output=True, check=True)
    assert done.stdout.decode() == f"{9 * len(saved)} 1 1 0"


def link(design, folder, flags=()):
    write_folder(folder, emit(design, all_targets()["portable"]))
    sources = [folder / "main.c", *folder.glob("src/*.c")]
    command = [*Toolchain(all_targets()["portable"]).command(), "-std=c99", "-O2", f"-I{folder}/include"]
    subprocess.run([*command, *flags, *sources, "-o", folder / "main.exe"], check=True)
    return folder / "main.exe"


@pytest.mark.parametrize("change", [{"labels": LABELS[::-1]}, {"recognition": {"prior": "non-informative"}}])
def test_a_state_of_another_model_or_method_is_refused(listener, tmp_path, change):
    other = FixedListener(stapes.design(word_project(tmp_path, **change)))
    assert listener.restore_adaptation(other.save_adaptation()) == Status.WRONG_DEVICE


def test_labels_stay_text_in_c(tmp_path):
    design = stapes.design(word_project(tmp_path, AWKWARD_LABELS))
    assert design.recogniser.macro_names == ["A_B_n0", "A_B_n1", "1"]
    with start_listener(design, "host") as listener:
        assert listener.labels == AWKWARD_LABELS


def test_the_example_in_the_docs_compiles(design, tmp_path):
    docs = (Path(__file__).parents[2] / "docs/recognition.md").read_text()
    (tmp_path / "main.c").write_text(re.search(r"```c\n(.*?)```", docs, re.DOTALL)[1])
    write_folder(tmp_path, emit(design, all_targets()["portable"]))
    toolchain = Toolchain(all_targets()["portable"])
    assert toolchain.compile(
        tmp_path / "main.c", tmp_path / "main.o", [*WARNINGS, f"-I{tmp_path}/include"]
    ).exists()


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_gcc_has_no_warning(design, tmp_path):
    write_folder(tmp_path, emit(design, all_targets()["portable"]))
    command = ["gcc", "-std=c99", "-O2", "-pedantic", *WARNINGS, "-Iinclude", "-c", *tmp_path.glob("src/*.c")]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr == ""


@pytest.mark.parametrize(
    ("target", "sections"),
    [
        ("cortex-m0plus", {"device": {"sample_rate_hz": 8000, "block_samples": 256}}),
        (
            "rv32imc",
            {"device": {"sample_rate_hz": 24000, "block_samples": 7}, "recognition": {"adaptation": "none"}},
        ),
        ("cortex-m4", {"device": {}, "enhancement": {"method": "tracker"}}),
        (
            "portable",
            {"device": {}, "fitting": {}, "feedback": {}, "recognition": {"selection": "multi-pass"}},
        ),
    ],
)
def test_verification_passes(tmp_path, target, sections):
    assert not failures(stapes.design(word_project(tmp_path, **sections)), tmp_path / "c", target)


@pytest.mark.parametrize(
    ("plant", "named"),
    [
        (
            ("frontend", "frame[d] = now[d]", "frame[d] = (int16_t)(now[d] | 1)"),
            "word 1 of speaker 1: the features",
        ),
        (
            ("recogniser", "place[i] = frame[i]", "place[i] = (int16_t)(frame[i] | 1)"),
            "word 1 of speaker 1: the scores",
        ),
        (("recogniser", "hop->cut = 1", "hop->cut = 0"), "overrun cut: the boundaries"),
        (("recogniser", "frozen = on != 0", "frozen = on == 2"), "while frozen: the adapted parameters"),
        (("boundaries", "return LEAD_FRAMES +", "return 1 + LEAD_FRAMES +"), "a stream: the boundaries"),
        (("recogniser_saved", "return AID_BAD_CHECKSUM", "return AID_OK"), "flipped: the C says OK"),
        (("recogniser_saved", "aid_decoder_rebuild(decoder);", ""), "restore: the adapted Gaussians"),
    ],
)
def test_a_fault_planted_in_the_c_is_named(design, tmp_path, plant, named):
    found = failures(design, tmp_path, plant=plant)
    assert found and all(named in failure for failure in found)


def test_a_fault_planted_in_the_model_is_named(design, monkeypatch):
    def louder(self, frames, features):
        observe(self, frames, features)
        features[:] = features // 8 * 7

    observe = Voice.observe
    monkeypatch.setattr(Voice, "observe", louder)
    failed = [check.name for check in verify_recognition(design, {}).checks if not check.passed]
    assert {"Model follows the reference: scores", "Model follows the reference: adapted means"} <= {*failed}

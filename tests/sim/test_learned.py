import json

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import stapes
from stapes.generator.design.analysis import LEAST_LEVEL
from stapes.generator.design.learned import Learned, design_learned
from stapes.generator.design.network import BANDS, MAX_WEIGHT, SHAPES, SHIPPED, Weights, encode_weights
from stapes.sim.fixed import learned
from stapes.sim.probes import Probes
from stapes.sim.reference.learned import ReferenceLearned
from support import denoiser, rms_db, through

TOP_LEVEL = 59  # the most that the C is written for
RATE = 16000


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return denoiser(tmp_path_factory.mktemp("deep"), {"max_attenuation_db": 30})


def modelled(design, levels):
    state, gains = learned.create(design, Probes()), np.empty(levels.shape)
    for hop, row in enumerate(np.round(levels * 512).astype(np.int32)):
        learned.process(state, row)
        gains[hop] = state.gains_q14 / 2**14
    return gains


def bursts(background):
    random = np.random.default_rng(1)
    rises = np.repeat(random.exponential(3, (50, BANDS)) * random.integers(2, size=(50, 1)), 40, 0)
    return np.round(512 * (background + rises + random.uniform(-1, 1, rises.shape))) / 512


def extreme_weights(seed, share_positive):
    random = np.random.default_rng(seed)
    return Weights(
        *(np.where(random.random(s) < share_positive, 1, -1) * MAX_WEIGHT for s in SHAPES.values())
    )


def hiss(rms, samples=8 * RATE):
    return np.random.default_rng(0).standard_normal(samples) * rms


def test_the_model_follows_the_reference():
    design, levels = design_learned(30), bursts(14)
    reference = ReferenceLearned(design)
    expected = np.concatenate([reference.process(part) for part in np.split(levels, [1, 1, 333])])
    assert np.ptp(expected[500:]) > 0.9
    errors = np.abs(modelled(design, levels) - expected)
    assert errors.max() < 0.05 and errors.mean() < 0.001


def test_loudness_changes_no_bit_of_the_gains():
    assert np.array_equal(modelled(design_learned(30), bursts(0)), modelled(design_learned(30), bursts(25)))


@given(st.integers(0, 99), st.sampled_from([0, 0.5, 1]), st.sampled_from([0, 15, 60]))
def test_no_weights_overflow_or_take_a_gain_out_of_range(seed, share_positive, depth_db):
    design = Learned(10 ** (-depth_db / 20), extreme_weights(seed, share_positive), "")
    random = np.random.default_rng(seed)
    levels = np.repeat(random.choice([LEAST_LEVEL, TOP_LEVEL], (4, random.choice([1, BANDS]))), 50, 0)
    gains = modelled(design, levels * np.ones(BANDS))
    assert ((design.floor - 2**-14 <= gains) & (gains <= 1)).all()


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m0plus", "rv32imc"])
def test_the_c_equals_the_model_with_the_largest_weights(tmp_path, target):
    (tmp_path / "w.json").write_bytes(encode_weights(extreme_weights(0, 0.5), ""))
    design = denoiser(tmp_path / "aid", {"weights": str(tmp_path / "w.json")})
    sound = hiss(1, 4000) * np.repeat([0, 30000, 3, 3000], 1000)
    expected = through(design, sound)
    assert -14 < rms_db(expected[3000:]) - rms_db(sound[3000:]) < -0.3  # some bands open, some shut
    assert np.array_equal(through(design, sound, target), expected)


def test_the_default_denoiser_verifies_within_its_budget(tmp_path):
    design = denoiser(tmp_path)
    assert design.stages.learned and not design.notes
    report = stapes.verify(tmp_path)
    costs = report.verification.costs["cortex-m4"]
    assert report.passed and costs.instructions_per_second <= 8.5e6
    assert costs.worst_block_instructions < 2 * costs.instructions_per_second / 1000


@pytest.mark.parametrize(
    ("device", "reason"), [({"sample_rate_hz": 24000}, "24000"), ({"block_samples": 20}, "hop")]
)
def test_where_no_weights_serve_the_default_is_the_tracker(tmp_path, device, reason):
    design = denoiser(tmp_path / "default", **device)
    assert design.stages.tracker and not design.stages.learned and reason in design.notes[-1]
    for name, value in {"method": "learned", "weights": str(SHIPPED)}.items():
        with pytest.raises(stapes.InputError, match=f"enhancement: .*{reason}.*tracker"):
            denoiser(tmp_path / name, {name: value}, **device)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.update(format="stapes enhancer 0"),
        lambda file: file.pop("credit"),
        lambda file: file["weights_q12"].pop("cells"),
        lambda file: file["weights_q12"]["units"][3].pop(),
        lambda file: file["weights_q12"].update(direct=[[-32768] * BANDS]),
        lambda file: file["weights_q12"].update(direct=[[float("nan")] * BANDS]),
    ],
)
def test_spoilt_weights_are_refused(tmp_path, spoil):
    spoil(file := json.loads(SHIPPED.read_text()))
    (tmp_path / "w.json").write_text(json.dumps(file))
    with pytest.raises(stapes.InputError, match=r"w\.json: is not a file of weights"):
        denoiser(tmp_path / "aid", {"weights": str(tmp_path / "w.json")})


def test_weights_for_another_method_are_refused(tmp_path):
    with pytest.raises(stapes.InputError, match="has `weights`"):
        denoiser(tmp_path, {"method": "tracker", "weights": str(SHIPPED)})


@pytest.mark.parametrize(("before", "seconds", "depth_db"), [(100, 4, 15), (0, 15, 5)])
def test_a_rise_in_the_noise_is_followed_and_stays_down(deep, before, seconds, depth_db):
    """Hiss out of silence is partly taken for a held chord, and kept."""
    out = through(deep, np.concatenate([hiss(before, 3 * RATE), hiss(1000, 60 * RATE)]))
    assert max(map(rms_db, out[(3 + seconds) * RATE :].reshape(-1, RATE))) < 60 - depth_db


@pytest.mark.parametrize("level_db_spl", [45, 65, 90])
def test_real_speech_is_cleaner_at_every_level_and_clean_speech_is_kept(deep, data, level_db_spl):
    rms, rises_db, clean_db = 23170 * 10 ** ((level_db_spl - 115) / 20), [], []
    rain = soundfile.read(data / "training/noise/rain.flac")[0][-6 * RATE :]
    for file in sorted((data / "training/speech").glob("*.flac"))[:60:10]:
        speech = soundfile.read(file)[0][: 6 * RATE]
        speech *= rms / speech.std()
        noisy = speech + rain[: len(speech)] * rms / rain.std()
        rises_db.append(rms_db(noisy - speech) - rms_db(through(deep, noisy) - speech))
        clean_db.append(rms_db(speech) - rms_db(through(deep, speech) - speech))
    assert np.mean(rises_db) > 5
    assert np.mean(clean_db) > 20

import pytest

import stapes
from stapes.generator.spec import Recognition
from stapes.generator.spec_file import load_spec
from support import project


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"device": {"blok_samples": 16}}, "device.blok_samples: unknown key; did you mean block_samples"),
        ({"device": {"margin_db": 3}}, "did you mean feedback.margin_db"),
        ({"feedbak": {"taps": 3}}, "did you mean feedback"),
        ({"device": {"block_samples": 0}}, "device.block_samples"),
        ({"device": {"block_samples": True}}, "device.block_samples"),
        ({"device": {"name": "a*/b"}}, "device.name"),
        ({"device": {"name": "stdint"}}, "would hide"),
        ({"device": {"target": "z80"}}, "device.target: must be one of"),
        ({"device": {"input_full_scale_db_spl": None}}, "device.input_full_scale_db_spl"),
        ({"device": {"max_output_db_spl": 60, "output_full_scale_db_spl": 150}}, "device.max_output_db_spl"),
        ({"feedback": {"margin_db": float("nan")}}, "feedback.margin_db"),
        ({"feedback": {"uncertainty": float("nan")}}, "feedback.uncertainty"),
        ({"feedback": {"uncertainty": "w.csv"}}, "feedback.uncertainty: there is no file"),
        ({"feedback": {"paths": ["gone.csv"]}}, r"feedback.paths.*gone\.csv"),
        ({"feedback": {"delay_samples": None}}, "needs `delay_samples`"),
        ({"feedback": {"delay_samples": 0}}, r"synthetic-paths\.csv.*feedback.delay_samples"),
        ({"feedback": None}, r"needs \[feedback\]"),
        ({"fitting": {"audiogram": None}}, "needs `audiogram` or `gains`"),
        ({"fitting": {"audiogram": "gone.csv"}}, r"fitting.audiogram.*gone\.csv"),
        ({"fitting": None, "feedback": None}, "no stage"),
        ({"fitting": None, "feedback": None, "compression": {}}, r"\[compression\] needs \[fitting\]"),
        ({"enhancement": {"method": "ecss"}}, "enhancement.method: .*feedback loop"),
    ],
)
def test_bad_input_names_the_file_and_key(tmp_path, sections, words):
    with pytest.raises(stapes.InputError, match=rf"stapes\.toml: .*{words}"):
        stapes.design(project(tmp_path, **sections))


@pytest.mark.parametrize(
    ("path", "words"), [("0\n0\n0\n", "all zeros"), ("0\n900\n-400\n", ""), ("0\nnan\n0.1\n", "")]
)
def test_unusable_paths_are_refused(tmp_path, path, words):
    with pytest.raises(stapes.InputError, match=rf"feedback.paths: .*synthetic-paths\.csv.*{words}"):
        stapes.design(project(tmp_path, {"synthetic-paths.csv": path}))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("format = 2\nnovelty = 1", "is 2.*newer Stapes"),
        ("format = 0", "greater"),
        ('format = "1"', "integer"),
    ],
)
def test_a_format_that_is_not_known_is_refused(tmp_path, line, words):
    spec = project(tmp_path) / "stapes.toml"
    spec.write_text(spec.read_text().replace("format = 1", line))
    with pytest.raises(stapes.InputError, match=rf"stapes\.toml: format: .*{words}"):
        stapes.design(spec)


def test_the_format_is_optional(tmp_path):
    (tmp_path / "stapes.toml").write_text("[enhancement]")
    assert load_spec(tmp_path).format == 1


def test_broken_toml_is_bad_input(tmp_path):
    (tmp_path / "stapes.toml").write_text("[device\n")
    with pytest.raises(stapes.InputError, match="line 1"):
        stapes.design(tmp_path)


def test_letter_case_and_a_bom_do_not_matter(tmp_path, starter):
    spec = project(tmp_path, device={"target": "Cortex-M4"}, fitting={"rule": "NAL-RP"}) / "stapes.toml"
    spec.write_text(spec.read_text(), "utf-8-sig")
    assert stapes.design(spec).wearer.fit.error_db == starter.wearer.fit.error_db


def test_no_key_of_recognition_is_ignored():
    assert Recognition(model=__file__).adaptation == "regression"
    for key in ({"prior": "static"}, {"selection": "two-pass"}, {"forgetting": 0.9}):
        assert Recognition(model=__file__, **key).adaptation == "quasi-bayes"
        with pytest.raises(ValueError, match=f"`{next(iter(key))}`.*does not use"):
            Recognition(model=__file__, adaptation="regression", **key)
    with pytest.raises(ValueError, match=r"`block_words`.*does not use"):
        Recognition(model=__file__, adaptation="none", block_words=2)

import numpy as np
import pytest

from stapes.generator.design.prescription import nal
from stapes.generator.readers.audiogram import Audiogram, read_audiogram
from support import STANDARD_AUDIOGRAMS

HZ = np.array([250.0, 500, 1000, 2000, 4000, 6000])


def flat(db_hl):
    return Audiogram(HZ, np.full(6, float(db_hl)), None, None, ())


def test_the_rules_differ_by_the_severe_and_profound_terms():
    assert nal(flat(50), "nal-r").gain_db(HZ) == pytest.approx([6, 15, 24, 22, 21, 21])
    assert nal(flat(50), "nal-rp").gain_db(HZ) == pytest.approx([6, 15, 24, 22, 21, 21])
    extra = nal(flat(105), "nal-rp").gain_db(HZ) - nal(flat(105), "nal-r").gain_db(HZ)
    assert extra == pytest.approx(9 + np.array([8, 5, 0, -5, -5, -5]))


def test_gain_is_never_negative():
    assert nal(flat(0), "nal-rp").gain_db(HZ).tolist() == [0, 0, 1, 0, 0, 0]


@pytest.mark.parametrize("name", [name for name in STANDARD_AUDIOGRAMS if name != "N7"])
def test_agrees_with_pyclarity_where_its_formula_is_the_same(data, name):
    rows = dict(line.split(",", 1) for line in (data / "audiograms/nalr_pyclarity.csv").read_text().split())
    ours = nal(read_audiogram(data / "audiograms/bisgaard2010.csv", name), "nal-rp").gain_db(HZ)
    assert ours == pytest.approx(np.array(rows[name].split(","), float), abs=0.1)

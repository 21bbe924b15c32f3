import importlib
from pathlib import Path

import pytest

from stapes.generator.errors import StapesError
from stapes.targets import all_targets

M4 = all_targets()["cortex-m4"]


@pytest.fixture
def fir(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("fir")


def test_our_cost_is_for_one_sample(fir, tmp_path):
    cost = fir.our_cost(M4, fir.Case(32, 8), tmp_path)
    assert 8 < cost.instructions <= cost.cycles < 32 * 8


@pytest.mark.parametrize(
    ("right", "wrong"), [("(fir, in)", "(fir, out), (void)in"), ("(fir, out)", "(fir, out), *out ^= 1")]
)
def test_a_filter_that_skips_work_gets_no_figure(fir, tmp_path, monkeypatch, right, wrong):
    monkeypatch.setattr(fir, "OUR_FILTER", fir.OUR_FILTER.replace(right, wrong))
    with pytest.raises(StapesError, match="wrong samples"):
        fir.our_cost(M4, fir.Case(32, 8), tmp_path)


def test_the_peer_gets_its_dual_macs_and_odd_sizes(fir, tmp_path):
    if not fir.cmsis.SOURCES.exists():
        pytest.skip("needs the peer's sources: run benchmarks/fir.py once")
    usual, odd = fir.peer_costs(M4, [fir.Case(64, 16), fir.Case(5, 7)], tmp_path).values()
    # With one product an instruction, the loads on top would make it two or more for each tap.
    assert odd.instructions < usual.instructions < 1.5 * 64

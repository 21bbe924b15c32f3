import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stapes.generator.design.analysis import design_analysis, triangles
from stapes.generator.design.bands import design_bands
from stapes.generator.design.framing import Task, design_framing, schedule
from stapes.sim.fixed import bands as model
from stapes.sim.probes import Probes


def engine(rate=16000, block=16):
    analysis = design_analysis(design_framing(rate, block), narrow=True, wide=False)
    return analysis, design_bands(analysis, block, 0)


def integer_taps(design, gains):
    state = model.create(design, design.framing.step, Probes())
    model.apply(state, np.round(np.asarray(gains) * 16384).astype(np.int32))
    model.synthesise(state)
    return state.taps / 2**design.tap_bits


@given(st.integers(8000, 48000), st.integers(1, 256))
def test_every_rate_and_block_has_a_hop_near_4_ms(rate, block):
    framing = design_framing(rate, block)
    assert block % framing.step == framing.hop % framing.step == 0
    assert 3.4 < framing.hop_ms < 4.6


@given(
    st.lists(st.tuples(st.integers(2, 50), st.integers(1, 8), st.integers(1, 99)), max_size=5),
    st.integers(1, 64),
)
def test_a_schedule_does_all_the_work_once_and_in_order(shapes, steps):
    tasks = [Task("s", str(i), *shape) for i, shape in enumerate([(1, 1, 500), *shapes, (1, 1, 5)])]
    plan = schedule(tasks, steps)
    done = [(s.task, s.first + i) for step in sorted(plan) for s in plan[step] for i in range(s.count)]
    assert done == [(task, i) for task in tasks for i in range(task.size)]
    assert (plan[0][0].task, plan[steps - 1][-1].task) == (tasks[0], tasks[-1])


def test_the_table_is_the_tapered_transform_of_the_triangles():
    analysis, design = engine()
    hz = np.linspace(0, 8000, 8193)
    untapered = np.fft.irfft(triangles(analysis.centres_hz, hz))[:, :64].T
    taper = np.correlate(*[np.sin(np.pi * (np.arange(64) + 0.5) / 64)] * 2, "full")[63:] / 32
    expected, rows = taper[:, None] * untapered, len(design.table)
    assert np.abs(design.table - expected[:rows]).max() < 1e-6
    # What is cut off rounds to zero, since gains lie within one half of their middle.
    assert rows < 64 and 0.5 * np.abs(expected[rows:]).sum(axis=1).max() < 0.5 / 2**design.tap_bits


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 48000])
def test_gains_of_one_pass_the_sound_unchanged(rate):
    design = engine(rate)[1]
    assert (
        integer_taps(design, np.ones(design.count)).tolist() == np.eye(design.taps)[design.taps // 2].tolist()
    )


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_the_taps_sum_is_proved_for_the_worst_gains_found(rate):
    design, rng = engine(rate)[1], np.random.default_rng(0)
    for _ in range(20):
        gains = rng.integers(0, 2, design.count)
        for _ in range(10):
            gains = np.sign(design.table @ gains) @ design.table > 0
        assert np.abs(integer_taps(design, gains)).sum() * 2**design.tap_bits <= design.absolute_sum


def test_switching_can_pass_1_but_not_the_certified_gain():
    design, rng, worst = engine(8000)[1], np.random.default_rng(0), 0
    hop, size = design.framing.hop, design.taps
    for _ in range(40):
        matrix = np.zeros((4 * hop, 4 * hop + size - 1))
        for start in range(0, 4 * hop, hop):
            taps = integer_taps(design, (np.arange(design.count) + rng.integers(9)) // rng.integers(1, 9) % 2)
            for n in range(start, start + hop):
                matrix[n, n : n + size] = taps
        worst = max(worst, np.linalg.norm(matrix, 2))
    assert 1.02 < worst <= design.energy_gain < 1.25

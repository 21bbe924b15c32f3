"""The learned rule."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.learned import Learned

from ..jit import jit
from ..probes import Probes
from .ops import dot, int16, int32, round_shift


class State(NamedTuple):
    floor_q14: int
    smooth_shift: int
    mean_shift: int
    fall_shift: int
    rise_shift: int
    start_hops: int
    first_middle_band: int
    unit_peak_q11: int
    sigmoid_q15: Ints
    units: Ints
    cells: Ints
    outputs: Ints
    direct: Ints
    hops: Ints
    averages_q23: Ints  # a row a band: smooth, mean, noise
    inputs_q11: Ints
    values_q11: Ints  # the units, then the cells
    sums_q12: Ints
    cells_q30: Ints
    gains_q14: Ints


def create(design: Learned, probes: Probes) -> State:
    bands = len(design.weights.outputs)
    return State(
        **design.integers,  # type: ignore[arg-type]
        sigmoid_q15=design.sigmoid_q15.astype(np.int32),
        **{name: table.astype(np.int32) for name, table in design.tables_q12.items()},  # type: ignore[arg-type]
        hops=np.zeros(1, np.int64),
        averages_q23=np.zeros((bands, 3), np.int64),
        inputs_q11=probes.array("learned", "inputs_q11", design.inputs, hopwise=True),
        values_q11=np.zeros(design.units + design.cells, np.int32),
        sums_q12=np.zeros(2 * design.cells, np.int32),
        cells_q30=probes.array("learned", "cells_q30", design.cells, hopwise=True),
        gains_q14=probes.array("learned", "gains_q14", bands, hopwise=True),
    )


@jit
def _sigmoid_q15(table: Ints, x_q12: int) -> int:
    index, part = divmod(min(max(int32(x_q12), -32768), 32767) + 32768, 256)
    return table[index] + round_shift((table[index + 1] - table[index]) * part, 8)


@jit
def _weigh_q12(row: Ints, vector_q11: Ints) -> int:
    return int32((dot(vector_q11, row) >> 11) + row[-1])


@jit
def _inputs(state: State, levels_q9: Ints) -> None:
    bands, inputs, total = len(levels_q9), state.inputs_q11, 0
    for band in range(bands):
        level, averages = int32(levels_q9[band] << 14), state.averages_q23[band]
        if state.hops[0] < state.start_hops:
            averages[:] = level
        averages[0] += int32(level - averages[0]) >> state.smooth_shift
        averages[1] += int32(level - averages[1]) >> state.mean_shift
        above = int32(averages[0] - averages[2])
        averages[2] += above >> (state.fall_shift if above < 0 else state.rise_shift)
        inputs[band] = int16(levels_q9[band] - (averages[2] >> 14))
        inputs[bands + band] = int16((averages[1] >> 14) - (averages[2] >> 14))
    for band in range(16):
        total += state.averages_q23[state.first_middle_band + band, 2] >> 14
    for band in range(bands):
        inputs[2 * bands + band] = int16((state.averages_q23[band, 2] >> 14) - (total >> 4))
    state.hops[0] += 1


@jit
def process(state: State, levels_q9: Ints) -> None:
    _inputs(state, levels_q9)
    units, cells, values, table = len(state.units), len(state.cells_q30), state.values_q11, state.sigmoid_q15
    for i in range(units):
        values[i] = min(max(_weigh_q12(state.units[i], state.inputs_q11) >> 1, 0), state.unit_peak_q11)
    for i in range(2 * cells):
        state.sums_q12[i] = _weigh_q12(state.cells[i], values)
    for i in range(cells):
        gate_q15 = _sigmoid_q15(table, state.sums_q12[i])
        proposal_q15 = 2 * _sigmoid_q15(table, 2 * state.sums_q12[cells + i]) - 32768
        cell_q30 = state.cells_q30[i]
        state.cells_q30[i] = int32(cell_q30 + int32(gate_q15 * (proposal_q15 - (cell_q30 >> 15))))
        values[units + i] = round_shift(state.cells_q30[i], 19)
    for band in range(len(levels_q9)):
        direct_q12 = int32(state.direct[0, band] * state.inputs_q11[band]) >> 11
        presence_q15 = _sigmoid_q15(table, _weigh_q12(state.outputs[band], values) + direct_q12)
        state.gains_q14[band] = state.floor_q14 + (((16384 - state.floor_q14) * presence_q15) >> 15)

"""Orders a table's loads and products for a core whose multiple loads cost a cycle more than their words.

Each word of the vector meets one word of the table for each row of a group. The two share the registers, so
each load fills as many as are free.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Product:
    table_load: list[int]  # registers to fill first, if any
    vector_load: list[int]
    row: int
    entry: int  # the registers of the two factors
    element: int


def plan_products(words: int, rows: int, registers: Sequence[int]) -> list[Product]:
    """For a vector of so many words. The more of it is loaded at once, the less room the table has."""
    plans = (_plan(words, rows, set(registers), ahead) for ahead in range(1, len(registers)))
    return min(plans, key=lambda plan: sum(bool(p.table_load) + bool(p.vector_load) for p in plan))


def _plan(words: int, rows: int, free: set[int], ahead: int) -> list[Product]:
    entries: deque[int] = deque()
    elements: deque[int] = deque()

    def load(waiting: deque[int], most: int) -> list[int]:
        taken = [] if waiting else sorted(free)[:most]
        free.difference_update(taken)
        waiting.extend(taken)
        return taken

    plan = []
    for done in range(words * rows):
        word, row = divmod(done, rows)
        vector_load = load(elements, min(ahead, words - word))
        table_load = load(entries, words * rows - done)
        plan.append(Product(table_load, vector_load, row, entries[0], elements[0]))
        free.add(entries.popleft())
        if row == rows - 1:
            free.add(elements.popleft())
    return plan

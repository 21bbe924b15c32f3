from contextlib import ExitStack
from itertools import count

import pytest

from stapes.sim.engines.program import build_program
from stapes.targets import all_targets

HARNESS = """\
#include <stddef.h>
#include <stdint.h>
uint32_t work(uint32_t command, const uint8_t *in);
size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out) {
    (void)size;
    *(uint32_t *)out = work(command, in);
    return 4;
}
"""


@pytest.fixture
def build(tmp_path):
    """Starts a program from text. The default harness replies with `work(command, in)`."""
    numbers = count()

    def start(target, source, harness=HARNESS, suffix=".c", **options):
        folder = tmp_path / str(next(numbers))
        folder.mkdir()
        product, driver = folder / f"product{suffix}", folder / "harness.c"
        product.write_text(("#include <stdint.h>\n" if suffix == ".c" else "") + source + "\n")
        driver.write_text(harness)
        program = build_program([product], [driver], [], all_targets()[target], folder, **options)
        return programs.enter_context(program)

    with ExitStack() as programs:
        yield start

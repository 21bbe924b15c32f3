import pytest

from stapes.sim.engines.elf import Elf
from stapes.sim.engines.toolchain import Toolchain
from stapes.targets import all_targets

SOURCE = """\
int elsewhere(int);
int shared = 1;
static int hidden;
const int table[2] = {1, 2};
int step(int n) { return elsewhere(hidden += n); }
"""


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "rv32imc"])
def test_an_objects_symbols(tmp_path, target):
    (tmp_path / "a.c").write_text(SOURCE)
    file = Elf(Toolchain(all_targets()[target]).compile(tmp_path / "a.c", tmp_path / "a.o"))
    assert file.undefined_symbols() == {"elsewhere"}
    assert file.exported_symbols() == {"shared", "table", "step"}
    assert file.mutable_globals() == {"shared", "hidden"}

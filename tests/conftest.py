import os
from pathlib import Path

import pytest
from hypothesis import settings

import stapes
from stapes.sim.engines.availability import missing_emulator
from stapes.targets import all_targets

settings.register_profile("stapes", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("stapes")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and measurements."""
    if "STAPES_DATA" not in os.environ:
        pytest.skip("needs real data: set STAPES_DATA to its folder")
    return Path(os.environ["STAPES_DATA"]).resolve()


@pytest.fixture(scope="session")
def starter(tmp_path_factory):
    """The starter project's design."""
    return stapes.design(stapes.new(tmp_path_factory.mktemp("starter")))


@pytest.fixture(autouse=True)
def emulator(request):
    """Skips a test that has a target as a parameter, if this machine cannot run it."""
    for value in request.node.callspec.params.values() if hasattr(request.node, "callspec") else ():
        if (
            isinstance(value, str)
            and value in all_targets()
            and (why := missing_emulator(all_targets()[value]))
        ):
            pytest.skip(why)

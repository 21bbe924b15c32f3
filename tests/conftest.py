import os
from pathlib import Path

import pytest
from hypothesis import settings

import stapes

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

import pytest
from hypothesis import settings

import tltest

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def small_study(tmp_path_factory):
    """A folder from `simulate`, with six genes and a few hundred people. Tests must not change it."""
    folder = tmp_path_factory.mktemp("small_study")
    tltest.simulate(tltest.Settings(out=folder, n_source=600, n_target=200, n_genes=6, n_variants=10))
    return folder

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or writes the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COMPOSER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets that docs/development.md describes."""
    folder = os.environ.get("COMPOSER_TEST_DATA")
    if not folder:
        pytest.skip("COMPOSER_TEST_DATA is not set")
    return Path(folder)

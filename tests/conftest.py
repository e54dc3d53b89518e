import pytest
from hypothesis import settings

from msdgr import Pack

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def face_pack():
    return Pack("face")


@pytest.fixture(scope="session")
def iris_pack():
    return Pack("iris")

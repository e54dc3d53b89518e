import pytest

from tests.release.stored import VERSIONS, unpack


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """Each release's files, by its version. Tests must not change them."""
    return {name: unpack(stored, tmp_path_factory.mktemp(name)) for name, stored in VERSIONS.items()}

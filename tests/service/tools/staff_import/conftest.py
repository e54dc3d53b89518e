import pytest

from tests.service.tools.staff_import.staff import Site


@pytest.fixture
def site(quick_msdgr, rest, tmp_path):
    return Site(quick_msdgr, rest, tmp_path)

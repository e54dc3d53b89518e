import subprocess

import pytest

from examples.local_service import MSDGR, environment


@pytest.fixture
def variables(rest):
    """For a program that is to use `rest`'s service and gallery."""
    service = rest.service
    return environment(
        MSDGR_URL=str(service.rest.base_url), MSDGR_API_KEY=service.key, MSDGR_GALLERY=rest.gallery
    )


@pytest.fixture
def msdgr(variables, tmp_path):
    """Runs the command in `tmp_path`."""

    def run(*arguments, **changed):
        env = variables | changed
        done = subprocess.run(
            [MSDGR, *arguments], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert "Traceback" not in done.stderr
        return done

    return run

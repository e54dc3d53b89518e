import os
import subprocess
import uuid

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from examples.local_service import MSDGR, environment, local_service
from msdgr import Pack
from msdgr_service.cli.main import app
from msdgr_service.server.api.calls import CALLS
from tests.service.clients import Rest
from tests.slow import SLOW

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    if item.nodeid.startswith(SLOW):
        item.add_marker("slow")


@pytest.fixture(scope="session")
def face_pack():
    return Pack("face")


@pytest.fixture(scope="session")
def iris_pack():
    return Pack("iris")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with local_service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture
def rest(service):
    """A REST client of the shared server, with a new gallery for each test."""
    return Rest(service, uuid.uuid4().hex)


@pytest.fixture
def variables(rest):
    """The environment for a program that calls `rest`'s service and gallery."""
    service = rest.service
    return environment(
        MSDGR_URL=str(service.rest.base_url), MSDGR_API_KEY=service.key, MSDGR_GALLERY=rest.gallery
    )


@pytest.fixture
def msdgr(variables, tmp_path):
    """A function that runs the `msdgr` command in `tmp_path`."""

    def run(*arguments, **changed):
        env = variables | changed
        done = subprocess.run(
            [MSDGR, *arguments], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def quick_msdgr(variables, tmp_path, monkeypatch):
    """Like `msdgr`, but in this process, which is much faster. It checks the exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **changed):
        env = dict.fromkeys(os.environ) | variables | changed
        done = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
        assert status in (done.exit_code, None), done.output
        return done

    return run


@pytest.fixture(scope="session")
def api_fields():
    """The names of each call's request fields, with `image` for `images`."""
    fields = {name: set(call.request.model_fields) for name, call in CALLS.items()}
    for name in ("delete_subject", "get_template", "get_image", "delete_template"):
        fields[name].discard("modality")  # The API accepts it there, but it changes nothing.
    return fields

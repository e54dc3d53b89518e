import json
import os

import pytest
import trustme
from typer.testing import CliRunner

from examples.local_service import environment
from examples.video import scene, write_video
from msdgr_service.cli.main import app
from tests.service.tools.watch.streams import rtsp_server
from tests.support import face


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def rtsp(tmp_path_factory, authority):
    with rtsp_server(tmp_path_factory.mktemp("rtsp"), authority.issue_cert("localhost")) as addresses:
        yield addresses


@pytest.fixture
def variables(rest):
    """The environment of a door, whose key has only the scope `match`. Its gallery holds ann and bob."""
    rest.enroll("ann", face(5))
    rest.enroll("bob", face(9))
    key = rest.holder("match", galleries=[rest.gallery]).key
    return environment(MSDGR_URL=str(rest.service.rest.base_url), MSDGR_API_KEY=key)


@pytest.fixture
def watch(variables, tmp_path, monkeypatch):
    """A function that runs `msdgr watch` in this process, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **changed):
        env = dict.fromkeys(os.environ) | variables | changed
        done = CliRunner().invoke(app, ["watch", *map(str, arguments)], env=env, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return run


@pytest.fixture
def play(watch, tmp_path):
    """A function that plays frames as a video file, and returns the results.

    The video starts with the empty wall, unless `wall` is false.
    """

    def run(frames, *arguments, fps=10, wall=True):
        video = write_video(tmp_path / "door.mp4", [scene(size=frames[0].size)] * wall + frames, fps)
        return list(map(json.loads, watch(video, "--json", *arguments).stdout.splitlines()))

    return run

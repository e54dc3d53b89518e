"""The deployment files use only metrics, settings and commands that the service has."""

import re
import socket
import subprocess
import sys

import pytest

from examples.local_service import environment, local_service
from msdgr_service.common.settings import Settings
from tests.service.servers import free_port
from tests.support import ROOT, face


@pytest.mark.parametrize("file", ["alerts.yml", "grafana-dashboard.json"])
def test_the_metrics_that_are_watched_exist(rest, file):
    rest.verify(face(1), reference_image=face(1), camera="lobby")
    watched = set(re.findall(r"\b(?:msdgr|process)_\w+", (ROOT / "deploy" / file).read_text()))
    assert watched
    assert watched <= set(re.findall(r"^\w+", rest.service.rest.get("/metrics").text, re.MULTILINE))


@pytest.mark.parametrize(
    "file", ["Dockerfile", "docker-compose.yml", "deploy/kubernetes.yaml", "deploy/msdgr.service"]
)
def test_the_settings_that_are_given_exist(file):
    given = {name.lower() for name in re.findall(r"MSDGR_(\w+)", (ROOT / file).read_text())}
    assert given
    assert given <= set(Settings.model_fields)


def test_the_container_s_health_check_tells_a_server_from_none(service):
    def status(port):
        return subprocess.run(
            [sys.executable, "-m", "msdgr_service.healthcheck"], env=environment(MSDGR_PORT=str(port))
        ).returncode

    assert (status(service.rest.base_url.port), status(free_port())) == (0, 1)


def test_the_health_check_finds_a_server_that_listens_on_ipv6(tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs the IPv6 loopback address")
    with local_service(tmp_path, MSDGR_HOST="::1") as service:
        for host in ("::1", "::"):
            variables = environment(MSDGR_HOST=host, MSDGR_PORT=str(service.rest.base_url.port))
            assert subprocess.call([sys.executable, "-m", "msdgr_service.healthcheck"], env=variables) == 0

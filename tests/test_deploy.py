"""The deployment files use only metrics, settings and commands that the service has."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys

import pytest

from examples.local_service import MSDGR, environment, local_service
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
    given = {
        name.lower() for name in re.findall(r"MSDGR_(\w+)", re.sub("#.*", "", (ROOT / file).read_text()))
    }
    assert given
    assert given <= {*Settings.model_fields, "url", "export_passphrase"}


def test_the_commands_that_are_run_exist(quick_msdgr):
    text = "".join(file.read_text() for file in [ROOT / "docker-compose.yml", *ROOT.glob("deploy/*.service")])
    commands = re.findall(r"(?:bin/msdgr |  msdgr |    command: \[?)(\w+)(.*)", text)
    assert {name for name, _ in commands} == {"serve", "watch", "events", "import", "export"}
    for name, arguments in commands:
        assert set(re.findall(r"--[\w-]+", arguments)) <= set(quick_msdgr(name, "--help").stdout.split())


def test_systemd_accepts_the_units(tmp_path):
    program = shutil.which("systemd-analyze") or pytest.skip("needs systemd")
    for unit in [*ROOT.glob("deploy/*.service"), *ROOT.glob("deploy/*.timer")]:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/msdgr/bin/msdgr", str(MSDGR)))
    done = subprocess.run([program, "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert (done.returncode, "msdgr" in done.stderr) == (0, False), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("unit", "suffix"), [("backup", "msdgr"), ("erasures", "erasures")])
def test_a_backup_unit_exports_and_deletes_only_its_own_old_files(unit, suffix, quick_msdgr, tmp_path):
    quick_msdgr("keys", "create", "door", MSDGR_URL=None, MSDGR_DATA_DIR=str(tmp_path / "data"))
    (folder := tmp_path / "msdgr-backups").mkdir()
    for old in (f"old.{suffix}", "old.txt"):
        (folder / old).touch()
        os.utime(folder / old, (0, 0))
    text = (ROOT / f"deploy/msdgr-{unit}.service").read_text()
    for old, new in {"%%": "\0", "%S": tmp_path, "\0": "%", "$$": "$", "/opt/msdgr/bin/msdgr": MSDGR}.items():
        text = text.replace(old, str(new))
    variables = environment(
        MSDGR_DATA_DIR=str(tmp_path / "data"), MSDGR_EXPORT_PASSPHRASE="a long passphrase"
    )
    for line in re.findall(r"^ExecStart\w*=(.*)", text, re.M):
        subprocess.run(shlex.split(line), env=variables, check=True)
    assert re.fullmatch(rf"\d{{8}}T\d{{6}}Z\.{suffix} old\.txt", " ".join(sorted(os.listdir(folder))))


def test_the_container_s_health_check_tells_a_server_from_none(service):
    def status(port):
        return subprocess.run(
            [sys.executable, "-m", "msdgr_service.healthcheck"], env=environment(MSDGR_PORT=str(port))
        ).returncode

    assert (status(service.rest.base_url.port), status(free_port())) == (0, 1)


@pytest.mark.slow
def test_the_health_check_finds_a_server_that_listens_on_ipv6(tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs the IPv6 loopback address")
    with local_service(tmp_path, MSDGR_HOST="::1") as service:
        for host in ("::1", "::"):
            variables = environment(MSDGR_HOST=host, MSDGR_PORT=str(service.rest.base_url.port))
            assert subprocess.call([sys.executable, "-m", "msdgr_service.healthcheck"], env=variables) == 0

"""The built wheel works alone, in a new environment outside the checkout."""

import subprocess
import sys

from examples import local_service
from tests.service.clients import Grpc, Rest
from tests.support import ROOT, face


def test_the_wheel_serves_without_torch(tmp_path, monkeypatch):
    def run(*command):
        subprocess.run(command, check=True, cwd=tmp_path)

    uv, python = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "venv/bin/python"
    run(*uv, "venv", "--python", sys.executable, "venv")
    run(*uv, "build", "--python", python, "--wheel", "--out-dir", tmp_path, ROOT)
    run(*uv, "pip", "install", "--python", python, "-c", ROOT / "requirements.lock", *tmp_path.glob("*.whl"))
    assert subprocess.run([python, "-c", "import torch"], capture_output=True).returncode == 1

    monkeypatch.setattr(local_service, "MSDGR", python.with_name("msdgr"))
    monkeypatch.chdir(tmp_path)
    with local_service.local_service(tmp_path) as service:
        Rest(service, "default").enroll("ann", face(1))
        assert Grpc(service, "default").identify(face(1, 3))["subject_id"] == "ann"
    assert b"service Matcher" in subprocess.check_output([local_service.MSDGR, "proto"])
    command = [local_service.MSDGR, "train", "face", ".", "--out", "pack"]
    assert "train extra" in subprocess.run(command, capture_output=True, text=True).stderr

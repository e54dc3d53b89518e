import subprocess

from examples.local_service import MSDGR, local_service
from tests.service.clients import Rest
from tests.support import face


def test_schemathesis_finds_no_fault(tmp_path):
    with local_service(tmp_path) as service:
        Rest(service, "default").enroll("0", face(5))
        command = [
            MSDGR.with_name("st"),
            "run",
            str(service.rest.base_url.join("/openapi.json")),
            "--no-color",
        ]
        command += ["--header", f"Authorization: Bearer {service.key}", "--seed", "1", "--max-examples", "10"]
        # A schema cannot say that bytes must be a photo of a face, so valid requests are rightly refused.
        command += ["--exclude-checks", "positive_data_acceptance", "--generation-database", "none"]
        command += ["--exclude-path", "/events"]  # Its answer never ends.
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout

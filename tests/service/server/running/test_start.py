import re
import shutil
import subprocess

import faiss
import pytest

from examples.local_service import MSDGR, environment, local_service
from msdgr.packs.manifest import Manifest
from msdgr.packs.pack import NEWEST, pack_folder
from tests.service.clients import Rest, refused
from tests.support import eye, face


def failure(tmp_path, *flags, **variables):
    command = [MSDGR, "serve", "--port", "0", "--grpc-port", "0", "--data-dir", tmp_path, *flags]
    done = subprocess.run(command, env=environment(**variables), capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def test_the_first_start_shows_a_key_once_and_it_lasts(tmp_path):
    with local_service(tmp_path, MSDGR_API_KEY=" ") as service:
        key = re.search(r"msdgr_\S{43}", service.log.read_text())[0]
        Rest(service, "door", key).enroll("ann", face(1))
        assert refused(Rest(service, "door", "x").subjects).status == 401
    assert service.process.returncode == 0
    with local_service(tmp_path, MSDGR_API_KEY=" ") as service:
        assert "API key" not in service.log.read_text()
        assert Rest(service, "door", key).subject("ann")


def test_asking_for_a_gpu_gets_one_or_an_error(tmp_path):
    if faiss.get_num_gpus():
        with local_service(tmp_path, MSDGR_DEVICE="cuda") as service:
            assert set(service.rest.get("/readyz").json()["devices"].values()) == {"cuda"}
    else:
        assert "found no GPU" in failure(tmp_path, "--device", "cuda")


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"MSDGR_MASTER_KEY": "c2hvcnQ="}, "32 bytes"),
        ({"MSDGR_DATABASE_URL": "mysql://user:hunter2@127.0.0.1/db"}, "postgresql://"),
        ({"MSDGR_REDIS_URL": "http://:hunter2@127.0.0.1"}, "redis://"),
        ({"MSDGR_INDEX": "redis"}, "MSDGR_REDIS_URL"),
        ({"MSDGR_TIME_ZONE": "Mars/Olympus"}, "time zone"),
        ({"MSDGR_TLS_CERT": "cert.pem"}, "--tls-key"),
        ({"MSDGR_TLS_CERT": "cert.pem", "MSDGR_TLS_KEY": "key.pem"}, "PEM"),
        ({"MSDGR_FACE_PACK": "iris"}, "another modality"),
        ({"MSDGR_FACE_PACK": "nowhere"}, "not a pack"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(tmp_path, variables, cause):
    message = failure(tmp_path, **variables)
    assert cause in message
    assert "hunter2" not in message


def test_a_port_in_use_stops_the_start(tmp_path, service):
    assert "another --port" in failure(tmp_path, "--port", str(service.rest.base_url.port))
    assert "another --grpc-port" in failure(tmp_path, "--grpc-port", service.grpc_address.split(":")[1])


def test_a_gallery_stays_with_the_pack_that_filled_it(tmp_path):
    own = shutil.copytree(pack_folder("face"), tmp_path / "pack")
    Manifest.read(own).model_copy(update={"id": "site-1"}).write(own)
    with local_service(tmp_path, MSDGR_FACE_PACK="face-2", MSDGR_IRIS_PACK="iris-gabor-1") as service:
        Rest(service, "old").enroll("ann", face(1))
        Rest(service, "old").enroll("ann", eye(0), modality="iris")
    with local_service(tmp_path, MSDGR_FACE_PACK=str(own)) as service:
        advice = f"would match better with {NEWEST['face']}: old."
        assert advice in service.log.read_text()
        for gallery in ("old", "new"):
            Rest(service, gallery).enroll("bob", face(9))
            assert Rest(service, gallery).identify(face(9, 2))["subject_id"] == "bob"
        assert Rest(service, "old").identify(face(1, 3))["subject_id"] == "ann"
        answer = Rest(service, "old").verify(eye(0, 1), "ann", modality="iris")
        assert answer["match"]
        assert {pair["scale"] for pair in answer["explanation"]["node_pairs"]} == {"gabor"}

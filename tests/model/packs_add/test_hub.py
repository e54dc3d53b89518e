"""huggingface.co's own client, against a stand-in for the hub on loopback."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import onnx
import pytest

from examples.local_service import environment
from tests.model.packs_add.models import tiny_model

MODEL = b"the model"
SCRIPT = """
import sys
from msdgr import SetupError
from msdgr.packs_add.backbone import read_backbone
from msdgr.packs_add.hub import model_file
for source in sys.argv[1:]:
    try:
        print(model_file(source).read_text())
    except SetupError as error:
        print(error)
print(len(read_backbone(model_file("maker/split/onnx/split.onnx")).graph.node), "layers")
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        files = [
            {"type": "file", "path": name, "size": 9, "oid": "0"} for name in ("onnx/m.onnx", "README.md")
        ]
        listing, model = (
            self.path.startswith("/api/models/maker/face/tree"),
            self.path.endswith(("main/onnx/m.onnx", "main/face_recognition_sface_2021dec.onnx")),
        )
        body = json.dumps(files).encode() if listing else MODEL if model else b""
        if (file := self.server.folder / self.path.rpartition("/")[2]).is_file():
            body = file.read_bytes()
        self.send_response(200 if body else 404)
        headers = {"Content-Length": len(body), "ETag": f'"{len(body)}"', "X-Repo-Commit": "1" * 40}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


@pytest.fixture
def hub(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    model = onnx.load(tiny_model(folder / "whole.onnx"))
    onnx.save(model, folder / "split.onnx", save_as_external_data=True, location="split.data")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder = folder
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_model_is_named_in_any_of_the_usual_ways_and_a_wrong_hash_is_refused(hub, tmp_path):
    sources = [
        "maker/face",
        "maker/face/onnx/m.onnx",
        "https://huggingface.co/maker/face/resolve/main/onnx/m.onnx?download=true",
        "maker/face/other.onnx",
        "sface",
        "opencv/face_recognition_sface/face_recognition_sface_2021dec.onnx",
        "https://huggingface.co/opencv/face_recognition_sface/blob/main/face_recognition_sface_2021dec.onnx",
    ]
    (tmp_path / "sface").mkdir()  # A user may have made the new pack's folder already.
    variables = environment(HF_ENDPOINT=hub, HF_HOME=str(tmp_path), HF_HUB_DISABLE_TELEMETRY="1")
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *sources],
        env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=120,
    )  # fmt: skip
    *found, missing, by_name, by_address, by_link, split = done.stdout.splitlines()
    assert found == [MODEL.decode()] * 3, done.stderr
    assert "did not give it" in missing
    assert "100%" in done.stderr
    # This hub's file is not the one whose hash the catalogue has.
    assert "not 0ba9fbfa" in by_name
    assert by_address == by_link == by_name
    assert split == "4 layers"

import subprocess
import sys

import pytest

SLOW = {"numpy", "cv2", "PIL", "onnxruntime", "faiss", "sqlalchemy", "fastapi", "grpc", "torch"}
CALLING = "enroll verify identify detect events subjects people templates galleries keys audit cameras"
SCRIPT = """
import sys
from msdgr_service.cli.main import app
for word in sys.argv[1:]:
    assert app([word, "--help"], standalone_mode=False) == 0
print(*sys.modules, file=sys.stderr)
"""


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [("--version", SLOW | {"httpx", "pydantic"}), (CALLING, SLOW)],
    ids=["none", "client"],
)
def test_a_command_that_only_calls_the_service_loads_no_slow_library(words, unwanted):
    command = [sys.executable, "-c", SCRIPT, *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = set(done.stderr.split())
    assert "typer" in loaded
    assert not loaded & unwanted


def test_a_mistyped_command_gets_a_suggestion(quick_msdgr):
    assert "Did you mean 'identify'?" in quick_msdgr("identfy", status=2).output

"""Write the proto's Python module and its type stubs into a folder."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def generate(target: Path) -> None:
    plugin = Path(sys.executable).with_name("protoc-gen-mypy")
    with tempfile.TemporaryDirectory() as out:
        options = [f"--plugin={plugin}", f"--python_out={out}", f"--mypy_out=quiet:{out}"]
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *options, "msdgr/v1/matcher.proto"]
        subprocess.run(protoc, cwd=Path(__file__).parent, check=True)
        # The module keeps the name msdgr/v1/matcher.proto in its descriptor, which reflection serves.
        shutil.copytree(Path(out, "msdgr/v1"), target, dirs_exist_ok=True)


if __name__ == "__main__":
    generate(Path(sys.argv[1]))

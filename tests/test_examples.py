import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

from examples.orl import orl
from examples.video import scene, write_video
from tests.service.servers import free_port
from tests.support import ROOT, face, lacking


def door_controller(rest, source, *more):
    command = [sys.executable, "-m", "examples.door_controller", source, "--gallery", rest.gallery]
    return [*command, "--address", rest.service.grpc_address, *more]


def video_of(people, path):
    return write_video(path, [scene((person, 0.5, 0.5)) if person else scene() for person in people], fps=5)


def test_the_door_opens_once_for_each_visit_also_with_a_stricter_key(rest, variables, tmp_path):
    rest.enroll("five", face(5))
    visit, nobody, stranger = [orl(5, 1), orl(5, 2)] * 5, [None] * 12, [orl(39, 1)] * 4
    video = video_of(visit + nobody + stranger + visit, tmp_path / "door.mp4")
    env = variables | {"MSDGR_API_KEY": rest.holder("match", fpir=1e-5).key}
    command = door_controller(rest, video, "--gap", "3")
    assert (
        subprocess.check_output(command, cwd=ROOT, env=env, text=True, timeout=120) == "open for five\n" * 2
    )


def test_the_door_fails_for_a_missing_source(rest, variables):
    done = subprocess.run(door_controller(rest, "none.mp4"), cwd=ROOT, env=variables, capture_output=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, b"none.mp4 cannot be opened.")


def test_the_door_goes_on_after_its_stream_breaks(rest, variables, tmp_path):
    rest.enroll("five", face(5))
    port = free_port()
    command = door_controller(rest, video_of([orl(5, 2)] * 300, tmp_path / "door.mp4"), "--gap", "0")
    command += ["--address", f"127.0.0.1:{port}"]
    with subprocess.Popen(command, cwd=ROOT, env=variables, stdout=subprocess.PIPE, text=True) as door:
        try:
            for _ in range(2):
                with relay(port, rest.service.grpc_address):
                    assert "open for five\n" in door.stdout
                assert "stay shut: the service does not answer\n" in door.stdout
        finally:
            door.kill()


@contextmanager
def relay(port, address):
    """Pass one connection on to `address`, and cut it at the end of the block, as a restart does."""
    host, _, target = address.rpartition(":")
    with (
        socket.create_server(("127.0.0.1", port)) as listener,
        socket.create_connection((host, int(target))) as server,
    ):
        listener.settimeout(60)
        client = listener.accept()[0]

        def copy(source, to):
            with suppress(OSError):
                while data := source.recv(65536):
                    to.sendall(data)

        with client:
            for ends in ((client, server), (server, client)):
                threading.Thread(target=copy, args=ends, daemon=True).start()
            yield
            client.shutdown(socket.SHUT_RDWR)
            server.shutdown(socket.SHUT_RDWR)


def test_the_node_client(rest, variables, tmp_path):
    if not shutil.which("npm"):
        lacking("needs Node.js and npm")
    shutil.copytree(ROOT / "proto", tmp_path / "proto")
    folder = shutil.copytree(ROOT / "examples/node", tmp_path / "examples/node")
    subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True)
    rest.enroll("Zoë", face(5))

    def identify(data, *more):
        (folder / "photo").write_bytes(data)
        command = ["node", "identify.js", "photo", rest.gallery, rest.service.grpc_address, *more]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=60)
        return done.returncode, done.stdout.strip()

    assert list(map(identify, [face(5, 2), face(39), b"x"])) == [(0, "Zoë"), (1, "no match"), (2, "")]
    (folder / "second").write_bytes(face(5, 2))
    assert identify(b"x", "--frame", "second") == (0, "Zoë")
    rest.update("Zoë", suspended=True)
    assert identify(face(5, 2)) == (1, "no match: suspended")

"""Cameras and a door on loopback, and `msdgr watch` as a child process. The benchmarks use them too."""

import base64
import hashlib
import itertools
import json
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

import av
from PIL import ImageChops

from examples.local_service import MSDGR
from examples.orl import encoded
from tests.service.servers import PATH, eventually, free_port
from tests.support import lacking

USER, PASSWORD = "viewer", "s3cret-word"


def swaying(frame, count=10):
    """Return frames in which a drawn person moves a little, as a real one does."""
    return [ImageChops.offset(frame, at % 5, at // 5 % 2) for at in range(count)]


@contextmanager
def rtsp_server(folder, certificate=None, **changed):
    """Run mediamtx, and yield its address and its TLS address. Reading needs USER's password."""
    program = shutil.which("mediamtx", path=PATH) or lacking("needs mediamtx; `make servers` installs it")
    ports = free_port(), free_port()
    plain, secure = (f"127.0.0.1:{port}" for port in ports)
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspAddress": plain,
        "rtspTransports": ["tcp"],
        "paths": {"all_others": {}},
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]},
        ],
    }
    if certificate:
        pem = str(folder / "camera.pem")
        certificate.private_key_and_cert_chain_pem.write_to_path(pem)
        settings |= {"rtspEncryption": "optional", "rtspsAddress": secure}
        settings |= {"rtspServerKey": pem, "rtspServerCert": pem}
    (folder / "mediamtx.yml").write_text(json.dumps(settings | changed))
    with (
        (folder / "mediamtx.log").open("w") as log,
        subprocess.Popen([program, "mediamtx.yml"], cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            eventually(lambda: _listens(ports[0]))
            yield plain, secure
        finally:
            process.terminate()


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def _ticks(fps, stop):
    """Count frames at their real speed."""
    start = time.monotonic()
    for count in itertools.count():
        if stop.wait(start + count / fps - time.monotonic()):
            return
        yield count


@contextmanager
def publishing(url, video, transport="tcp"):
    """Send a video file to an RTSP server, over and over. Yield a list of the times when its frames left."""
    stop, sent = threading.Event(), []

    def send(source, target):
        original = source.streams.video[0]
        stream, fps = target.add_stream_from_template(original), round(original.average_rate)
        packets = [(bytes(each), each.is_keyframe) for each in source.demux(original) if each.size]
        for count in _ticks(fps, stop):
            data, is_keyframe = packets[count % len(packets)]
            packet = av.Packet(data)
            packet.stream, packet.is_keyframe, packet.time_base = stream, is_keyframe, Fraction(1, fps)
            packet.pts = packet.dts = count
            sent.append(time.monotonic())
            target.mux(packet)

    with av.open(str(video)) as source, av.open(url, "w", "rtsp", {"rtsp_transport": transport}) as target:
        thread = threading.Thread(target=send, args=[source, target])
        thread.start()
        try:
            yield sent
        finally:
            stop.set()
            thread.join()


@contextmanager
def web_server(answer, certificate=None):
    """Serve HTTP on loopback, and yield the address. `answer` gets each request's handler."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                answer(self)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            certificate.configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def reply(request, body=b"", status=200, **headers):
    request.send_response(status)
    for name, value in {"Content_Length": len(body), **headers}.items():
        request.send_header(name.replace("_", "-"), value)
    request.end_headers()
    request.wfile.write(body)


def trickle(request):
    """Answer with a header that takes two minutes, and never pause for long."""
    request.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
    for _ in range(2400):
        request.wfile.write(b"x")
        time.sleep(0.05)


class Login:
    """Asks for USER's password before `then` answers. `scheme` is Basic, or a digest's algorithm."""

    def __init__(self, scheme, then):
        self._scheme, self._then, self.given = scheme, then, []

    def answer(self, request):
        self.given.append(given := request.headers["Authorization"])
        if given and self._is_right(given, request):
            return self._then(request)
        request.rfile.read(int(request.headers.get("Content-Length", 0)))
        digest = f'Digest qop="auth", realm="site", nonce="60dc59c6", algorithm={self._scheme}'
        challenge = 'Basic realm="site"' if self._scheme == "Basic" else digest
        return reply(request, status=401, WWW_Authenticate=challenge)

    def _is_right(self, given, request):
        def hashed(*parts):
            return hashlib.new(self._scheme.replace("-", ""), ":".join(parts).encode()).hexdigest()

        if self._scheme == "Basic":
            return given == "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        said = parse_keqv_list(parse_http_list(given.removeprefix("Digest ")))
        secret, call = hashed(USER, "site", PASSWORD), hashed(request.command, request.path)
        return said["response"] == hashed(secret, "60dc59c6", said["nc"], said["cnonce"], "auth", call)


class MjpegCamera:
    """Streams the frames that it was last told to `show`, over and over. Use `answer` with `web_server`."""

    def __init__(self, *frames, fps=10, part_type="image/jpeg"):
        self._part_type = part_type
        self.fps, self.sent, self.stop = fps, 0, threading.Event()
        self.show(*frames)

    def show(self, *frames):
        self._jpegs = itertools.cycle([encoded(frame, "JPEG", quality=85) for frame in frames])

    def answer_with_one(self, request):
        reply(request, next(self._jpegs), Content_Type="image/jpeg")

    def answer(self, request):
        request.send_response(200)
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        for _ in _ticks(self.fps, self.stop):
            jpeg = next(self._jpegs)
            head = f"--frame\r\nContent-Type: {self._part_type}\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            request.wfile.write(head.encode() + jpeg + b"\r\n")
            self.sent += 1


class HttpDoor:
    """Keeps the body and the time of each call. Use `answer` with `web_server`."""

    def __init__(self, body=b"", status=200):
        self.body, self.status = body, status
        self.calls, self.times, self.headers = [], [], None

    @property
    def names(self):
        return [each["subject_id"] for each in self.calls]

    def answer(self, request):
        self.times.append(time.monotonic())
        self.headers = request.headers
        self.calls.append(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        reply(request, self.body, self.status)


class Watching:
    """A running `msdgr watch --json`. `results` and `log` grow while it runs."""

    def __init__(self, process, log_file):
        self.process, self._log_file, self.results = process, log_file, []
        self.reader = threading.Thread(target=lambda: self.results.extend(map(json.loads, process.stdout)))
        self.reader.start()

    @property
    def log(self):
        return self._log_file.read_text()

    @property
    def outcomes(self):
        return [each["subject_id"] or each["reason"] for each in self.results]


@contextmanager
def watching(folder, variables, *arguments):
    """Run `msdgr watch` until the block ends. It must then stop cleanly."""
    command, log_file = [MSDGR, "watch", "--json", *map(str, arguments)], folder / "watch.log"
    with (
        log_file.open("w") as log,
        subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        running = Watching(process, log_file)
        try:
            yield running
        finally:
            process.terminate()
            running.reader.join()
            print(running.log, end="")
    assert process.returncode == 0

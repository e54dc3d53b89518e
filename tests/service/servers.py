"""Starts PostgreSQL and Redis servers for the tests, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
import redis

from tests.support import ROOT, lacking

PATH = os.pathsep.join([str(ROOT / ".tools/bin"), os.environ["PATH"]])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=60):
    """Call `check` until it returns a true value. The time limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def metric(service, start):
    lines = service.rest.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(start))


@contextmanager
def frozen(*process_ids):
    """Suspend processes that the test has started, until the block ends."""
    with ExitStack() as stack:
        for process_id in process_ids:
            os.kill(process_id, signal.SIGSTOP)
            stack.callback(os.kill, process_id, signal.SIGCONT)
        yield


class Postgres:
    def __init__(self, folder):
        debian = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        self._initdb = debian or shutil.which("initdb", path=PATH) or lacking("needs PostgreSQL's initdb")
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root.
        self._folder, self._port = folder, free_port()
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "-U", "msdgr", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale")

    def _run(self, program, *arguments):
        command = [Path(self._initdb).with_name(program), "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self._run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {self._port} -k {self._folder} -F")

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_database(self):
        server, name = f"postgresql://msdgr@127.0.0.1:{self._port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.crash()


@contextmanager
def behind_pgbouncer(url):
    """Yield the database's URL through PgBouncer. All transactions take turns on two connections."""
    program = shutil.which("pgbouncer", path=f"{PATH}:/usr/sbin") or lacking("needs pgbouncer")
    target, port = psycopg.conninfo.conninfo_to_dict(url), free_port()
    with tempfile.NamedTemporaryFile("w") as config:
        config.write(
            f"[databases]\npooled = {psycopg.conninfo.make_conninfo(**target)}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        config.flush()
        user = ["--user", "nobody"] if os.geteuid() == 0 else []  # PgBouncer will not run as root.
        with subprocess.Popen([program, "--quiet", *user, config.name]) as process:
            try:
                eventually(lambda: _is_listening(port))
                yield f"postgresql://msdgr@127.0.0.1:{port}/pooled"
            finally:
                process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Redis:
    """A Redis server that saves nothing, so a restart loses all its data."""

    def __init__(self, folder, cluster, more_options):
        program = shutil.which("redis-server", path=PATH)
        if not program or " v=8." not in subprocess.check_output([program, "--version"], text=True):
            lacking("needs redis-server 8; `make servers` installs it")
        self.port, self.bus = free_port(), free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, protocol=2, retry=None)
        self._log = Path(folder, "log")
        options = {"bind": "127.0.0.1", "port": self.port, "save": "", "dir": folder, "logfile": self._log}
        if cluster:
            options |= {"cluster-enabled": "yes", "cluster-port": self.bus}
        options |= more_options
        self._command = [
            program,
            *(str(part) for name, value in options.items() for part in (f"--{name}", value)),
        ]

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def _answers(self):
        with suppress(redis.RedisError):
            return self.client.ping()

    def kill(self):
        self.process.kill()
        self.process.wait()
        _, crashed, report = self._log.read_text(errors="replace").partition("REDIS BUG REPORT START")
        assert not crashed, report[:5000]


@contextmanager
def running_redis(cluster=False, options=None):
    with tempfile.TemporaryDirectory() as folder:
        server = Redis(folder, cluster, options or {})
        server.start()
        try:
            yield server
        finally:
            server.kill()


def cluster_is_whole(nodes):
    return all(node.client.execute_command("CLUSTER INFO")["cluster_state"] == "ok" for node in nodes)


@contextmanager
def running_cluster():
    with ExitStack() as stack:
        nodes = [stack.enter_context(running_redis(cluster=True)) for _ in range(3)]
        for node, slots in zip(nodes, [(0, 5460), (5461, 10922), (10923, 16383)], strict=True):
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", nodes[0].port, nodes[0].bus)
        eventually(lambda: cluster_is_whole(nodes))
        yield nodes

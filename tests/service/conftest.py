import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest

from examples.local_service import local_service
from tests.service.clients import Grpc, Rest
from tests.support import lacking


@pytest.fixture(scope="session")
def postgres():
    """A server of our own on loopback. Gives its URL, without a database."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        lacking("needs PostgreSQL's initdb")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "msdgr", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale")
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"postgresql://msdgr@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def new_database(server):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


@pytest.fixture
def postgres_url(postgres):
    return new_database(postgres)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/other.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with local_service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture(scope="session")
def service_on_postgres(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("service")
    with local_service(folder, MSDGR_DATABASE_URL=new_database(postgres)) as running:
        yield running


@pytest.fixture
def rest(service):
    return Rest(service, uuid.uuid4().hex)


@pytest.fixture
def rpc(rest):
    """On the same gallery as `rest`."""
    return Grpc(rest.service, rest.gallery)


@pytest.fixture(params=["rest", "grpc", "postgresql"])
def client(request):
    """A new gallery: over REST, over gRPC, and over REST on PostgreSQL."""
    service = request.getfixturevalue("service_on_postgres" if request.param == "postgresql" else "service")
    return (Grpc if request.param == "grpc" else Rest)(service, uuid.uuid4().hex)

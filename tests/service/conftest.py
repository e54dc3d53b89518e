import base64
import itertools
import os
import uuid
from contextlib import ExitStack, closing
from functools import lru_cache

import pytest

from examples.local_service import local_service
from msdgr.runtime import session
from msdgr_service.common.settings import Settings
from msdgr_service.server.backup import export_file
from msdgr_service.server.backup.export import export
from msdgr_service.server.services import Services
from tests.service.clients import Direct, Grpc, Rest
from tests.service.servers import running_cluster, running_postgres, running_redis
from tests.service.stored import ACTOR, PASSPHRASE

# Loading the networks takes most of a start. They keep nothing between calls, so the tests share them.
load_network_once = lru_cache(32)(session._cpu_runner)


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def cluster():
    with running_cluster() as nodes:
        yield nodes


@pytest.fixture
def redis():
    with running_redis() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/other.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def master_key():
    return base64.b64encode(os.urandom(32)).decode()


@pytest.fixture
def new_services(tmp_path, monkeypatch):
    """Makes `Services` objects in this process. By default they share one data folder."""
    monkeypatch.setattr(session, "_cpu_runner", load_network_once)
    with ExitStack() as stack:

        def make(**settings):
            services = Services(Settings(**{"data_dir": tmp_path / "data", **settings}))
            stack.enter_context(closing(services))
            return services

        yield make


@pytest.fixture
def site(new_services, tmp_path):
    """Return a function that makes an admin's client for a new database."""
    numbers = itertools.count()
    return lambda **settings: Direct(
        new_services(**{"data_dir": tmp_path / f"site-{next(numbers)}", **settings})
    )


@pytest.fixture
def exported(tmp_path, monkeypatch):
    """Return a function that exports a client's database to a new file."""
    monkeypatch.setattr(export_file, "SCRYPT_COST", 2)
    numbers = itertools.count()

    def write(client, **options):
        export(client.service, ACTOR, file := tmp_path / f"{next(numbers)}.msdgr", PASSPHRASE, **options)
        return file

    return write


@pytest.fixture(scope="session")
def service_at_scale(tmp_path_factory, postgres, cluster):
    settings = {"MSDGR_DATABASE_URL": postgres.new_database(), "MSDGR_REDIS_URL": cluster[0].url}
    with local_service(tmp_path_factory.mktemp("service"), MSDGR_INDEX="redis", **settings) as running:
        yield running


@pytest.fixture
def rpc(rest):
    """A gRPC client for the same gallery as `rest`."""
    return Grpc(rest.service, rest.gallery)


@pytest.fixture(params=["rest", "grpc", "at scale"])
def client(request):
    """A new gallery: over REST, over gRPC, and over REST on PostgreSQL with the index on Redis Cluster."""
    service = request.getfixturevalue("service_at_scale" if request.param == "at scale" else "service")
    return (Grpc if request.param == "grpc" else Rest)(service, uuid.uuid4().hex)

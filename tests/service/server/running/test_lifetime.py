"""A server is healthy only while it can answer, and it stops when it is told to."""

import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import psycopg
import trustme

from examples.local_service import MSDGR, environment, local_service
from msdgr_service.healthcheck import is_ready
from msdgr_service.store.database.connections import MIGRATION_LOCK
from tests.service.clients import Rest
from tests.service.servers import eventually, free_port, frozen
from tests.support import face

OTHER_SESSIONS = (
    "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
)


def test_sigterm_ends_the_server_although_postgresql_hangs(tmp_path, postgres_url):
    with (
        ThreadPoolExecutor() as pool,
        local_service(tmp_path, MSDGR_DATABASE_URL=postgres_url, MSDGR_STOP_SECONDS="1") as service,
        psycopg.connect(postgres_url, autocommit=True) as watcher,
    ):
        Rest(service, "door").enroll("ann", face(1))
        with frozen(*(process for (process,) in watcher.execute(OTHER_SESSIONS))):
            # The calls that get one of the frozen connections never end.
            eventually(lambda: wait([pool.submit(service.rest.get, "/readyz")], 2).not_done)
            service.process.terminate()
            assert service.process.wait(60) == 1
    assert "the database may be hung" in service.log.read_text()


def test_with_mutual_tls_a_server_is_healthy_only_once_it_has_loaded(tmp_path, postgres_url):
    authority, port = trustme.CA(), free_port()
    server, client, ca = (str(tmp_path / f"{name}.pem") for name in ("server", "client", "ca"))
    for file in (server, client):
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(file)
    authority.cert_pem.write_to_path(ca)
    command = [MSDGR, "serve", "--port", str(port), "--grpc-port", "0", "--data-dir", tmp_path / "data"]
    command += ["--tls-cert", server, "--tls-key", server, "--tls-client-ca", ca]
    with psycopg.connect(postgres_url, autocommit=True) as database, ExitStack() as stack:
        database.execute(f"SELECT pg_advisory_lock({MIGRATION_LOCK})")  # This holds up the start.
        variables = environment(MSDGR_DATABASE_URL=postgres_url, MSDGR_API_KEY="k")
        stack.callback(stack.enter_context(subprocess.Popen(command, env=variables)).kill)
        eventually(lambda: database.execute(OTHER_SESSIONS).rowcount, 120)
        assert not is_ready(port, True, True)
        database.execute("SELECT pg_advisory_unlock_all()")
        eventually(lambda: is_ready(port, True, True), 120)
        assert is_ready(port, True, True, client)
        database.execute("ALTER TABLE secrets RENAME TO unreadable")
        assert not is_ready(port, True, True, client)

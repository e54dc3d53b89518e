"""With the settings that we ship, Redis writes no features to a file. Without them, the server warns."""

import re
from contextlib import closing
from pathlib import Path

from msdgr_service.server.index.redis_settings import SAFE_VALUES, disk_warnings
from msdgr_service.store.shared_redis import SharedRedis
from tests.service.servers import eventually, running_redis
from tests.support import ROOT

SHIPPED = {"include": ROOT / "deploy/redis.conf", "repl-diskless-sync-delay": 0}


def warnings_for(server):
    with closing(SharedRedis(server.url, "own", 60)) as shared:
        return list(disk_warnings(shared))


def files_after_copying(primary, replica):
    replica.client.replicaof("127.0.0.1", primary.port)
    eventually(lambda: replica.client.info("replication")["master_link_status"] == "up")
    assert replica.client.get("features") == b"of ann"
    return {path.name for path in Path(replica.client.config_get("dir")["dir"]).iterdir()} - {"log"}


def test_a_replica_keeps_a_file_unless_it_has_the_shipped_settings(redis):
    with running_redis(options=SHIPPED) as primary, running_redis(options=SHIPPED) as replica:
        primary.client.set("features", "of ann")
        assert files_after_copying(primary, replica) == set()
        assert warnings_for(primary) == warnings_for(replica) == []
        assert files_after_copying(primary, redis) == {"dump.rdb"}
        (warning,) = warnings_for(redis)
        assert 'Set repl-diskless-load "swapdb", rdb-del-sync-files "yes",' in warning


def test_compose_has_the_same_settings():
    given = dict(re.findall(r'--([\w-]+), "?(\w*)', (ROOT / "docker-compose.yml").read_text()))
    assert all(given[name] in safe for name, safe in SAFE_VALUES.items())


def test_the_start_warns_of_each_node_of_a_cluster(service_at_scale, cluster):
    log = service_at_scale.log.read_text()
    assert all(f"Redis at 127.0.0.1:{node.port} may write unencrypted" in log for node in cluster)


def test_a_redis_that_cannot_be_asked_gets_a_warning_too(redis):
    redis.client.execute_command("ACL", "SETUSER", "default", "-config")
    assert "CONFIG GET" in warnings_for(redis)[0]
    redis.kill()
    assert "unreachable" in warnings_for(redis)[0]

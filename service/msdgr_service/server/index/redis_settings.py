"""Checks that Redis is set to keep the index off its disks, where erased people's features would stay."""

from collections.abc import Iterator

from redis import RedisCluster

from msdgr_service.store.shared_redis import FAILURES, RedisUnreachable, SharedRedis

# The values with which Redis writes no data to a file. The first is the one to recommend.
# The last three matter when a replica copies its primary, and any node may become either of them.
SAFE_VALUES = {
    "save": [""],
    "appendonly": ["no"],
    "repl-diskless-sync": ["yes"],
    "repl-diskless-load": ["swapdb", "flushdb"],
    "rdb-del-sync-files": ["yes"],
}
RISK = "unencrypted features to its disk, where erased people would stay"


def disk_warnings(redis: SharedRedis) -> Iterator[str]:
    """Yield a warning for each node that may write the index to a file, or that cannot be asked."""
    unchecked = f"could not check whether Redis writes {RISK}. Compare its settings with deploy/redis.conf"
    try:
        with redis.client() as client:
            is_cluster = isinstance(client, RedisCluster)
            nodes = (
                [client.get_redis_connection(node) for node in client.get_nodes()] if is_cluster else [client]
            )
    except RedisUnreachable:
        yield f"{unchecked} (it is unreachable)"
        return
    for node in nodes:
        place = node.get_connection_kwargs()
        name = place.get("path") or f"{place.get('host')}:{place.get('port', 6379)}"
        try:
            values = node.config_get(*SAFE_VALUES)
        except FAILURES:  # Hosted services often forbid this command.
            yield f"{unchecked} ({name} did not answer CONFIG GET)"
            continue
        if changes := [
            f'{each} "{safe[0]}"' for each, safe in SAFE_VALUES.items() if values.get(each) not in safe
        ]:
            yield f"Redis at {name} may write {RISK}. Set {', '.join(changes)}, and delete its old files."

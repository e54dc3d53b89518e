"""The index in Redis: vector sets, sharded over one server or a cluster.

Redis treats a lost set as an empty one, without an error. So each set has a hash beside it, in the same
slot, with its log position (the field `mark`) and its size. Scripts read and change both together.
"""

import heapq
import struct
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from msdgr.arrays import Floats
from msdgr_service.server.index.base import IndexBehind
from msdgr_service.store.galleries.changes import START, Changes, LogPosition, Member
from msdgr_service.store.shared_redis import SharedRedis

SHARDS = 16
MEMBER = struct.Struct(">qq")


def _text(position: LogPosition) -> str:
    """Return the position as text that sorts in the same order."""
    return f"{position.version:019}{position.template:019}"


# Every script starts with this. If the set or its state was lost, the shard is reset to be rebuilt.
READ_STATE = f"""
local state = redis.call('HMGET', KEYS[2], 'mark', 'size')
local position, size = state[1], redis.call('VCARD', KEYS[1])
if not position or tonumber(state[2]) ~= size then
    redis.call('UNLINK', KEYS[1], KEYS[2])
    position, size = '{_text(START)}', 0
end
"""
# Removals can leave a set's graph with links above the level that Redis takes for its top. Removing
# or replacing a member that has such a link reads out of bounds, and may crash the server.
UNSAFE_TO_CHANGE = """
local function unsafe_to_change(member)
    local layers = redis.call('VLINKS', KEYS[1], member)  -- the highest first
    if not layers then return false end
    local info = redis.call('VINFO', KEYS[1])
    for i = 1, #info, 2 do
        if info[i].ok == 'max-level' then
            for above = 1, #layers - 1 - info[i + 1] do
                if #layers[above] > 0 then return true end
            end
        end
    end
end
"""
# Arguments: the start and end positions, then pairs of a member and its vector (empty for a removal).
# If a change is not safe, the shard is deleted, and is then rebuilt like a lost one.
APPLY = f"""{READ_STATE}{UNSAFE_TO_CHANGE}
if position < ARGV[1] or position >= ARGV[2] then return end
for i = 3, #ARGV, 2 do
    if unsafe_to_change(ARGV[i]) then return redis.call('UNLINK', KEYS[1], KEYS[2]) end
    if ARGV[i + 1] == '' then redis.call('VREM', KEYS[1], ARGV[i])
    else redis.call('VADD', KEYS[1], 'FP32', ARGV[i + 1], ARGV[i]) end
end
redis.call('HSET', KEYS[2], 'mark', ARGV[2], 'size', redis.call('VCARD', KEYS[1]))
"""
# Arguments: the position needed, the count, then the vectors. A covered probe is far from its subject's
# templates, so the graph is searched widely. A small set is searched exactly, and so is a set whose
# graph returns too few results.
SEARCH = f"""{READ_STATE}
if position < ARGV[1] then return false end
local count, found = math.min(tonumber(ARGV[2]), size), {{}}
for i = 3, size > 0 and #ARGV or 0 do
    local function search(...)
        return redis.call('VSIM', KEYS[1], 'FP32', ARGV[i], 'WITHSCORES', 'COUNT', count, ...)
    end
    local near = size > 2000 and count < size and search('EF', math.max(500, count)) or {{}}
    found[i - 2] = #near == 2 * count and near or search('TRUTH')
end
return found
"""


def _blob(vector: Floats) -> bytes:
    return np.asarray(vector, "<f4").tobytes()


class RedisIndex:
    def __init__(self, redis: SharedRedis, collection: int) -> None:
        self._redis = redis
        tags = (f"{redis.prefix}:index:{{{collection}:{shard}}}" for shard in range(SHARDS))
        self._keys = [(f"{tag}:vectors", f"{tag}:state") for tag in tags]

    def _on_shards(self, script: str, arguments: Sequence[Sequence[Any]]) -> list[Any]:
        with self._redis.client() as client:
            pipeline = client.pipeline(transaction=False)
            for keys, own in zip(self._keys, arguments, strict=True):
                pipeline.execute_command("EVAL", script, 2, *keys, *own)
            answers: list[Any] = pipeline.execute()
        return answers

    def positions(self) -> set[LogPosition]:
        texts = self._on_shards(f"{READ_STATE} return position", [()] * SHARDS)
        return {LogPosition(int(text[:19]), int(text[19:])) for text in texts}

    def apply(self, changes: Changes) -> None:
        arguments: list[list[Any]] = [[_text(changes.after), _text(changes.until)] for _ in range(SHARDS)]
        blobs = dict.fromkeys(changes.removed, b"") | {each: _blob(v) for each, v in changes.added.items()}
        for member, blob in blobs.items():
            arguments[member.subject % SHARDS] += [MEMBER.pack(*member), blob]
        self._on_shards(APPLY, arguments)

    def neighbours(self, vectors: Floats, count: int, needed: LogPosition) -> list[tuple[int, float]]:
        shards = self._on_shards(SEARCH, [[_text(needed), count, *map(_blob, vectors)]] * SHARDS)
        if None in shards:
            raise IndexBehind
        pairs = (
            (float(score), name)
            for shard in shards
            for near in shard
            for name, score in zip(near[::2], near[1::2], strict=True)
        )
        # Redis's scores run from 0 for opposite vectors to 1 for equal ones.
        nearest = heapq.nlargest(count, pairs)
        return [(Member(*MEMBER.unpack(name)).subject, 2 * score - 1) for score, name in nearest]

    def clear(self) -> None:
        self._on_shards("redis.call('UNLINK', KEYS[1], KEYS[2])", [()] * SHARDS)


class RedisBackend:
    name, device, max_batches = "redis", "cpu", 4

    def __init__(self, redis: SharedRedis) -> None:
        self._redis, self.loaded = redis, threading.Event()
        self.loaded.set()  # Its indexes outlive the process.

    def index(self, collection: int) -> RedisIndex:
        return RedisIndex(self._redis, collection)

    def collections(self) -> set[int]:
        with self._redis.client() as client:
            names = list(client.scan_iter(f"{self._redis.prefix}:index:*", 1000))
        return {int(name.partition(b"{")[2].partition(b":")[0]) for name in names}

    def drop(self, collection: int) -> None:
        self.index(collection).clear()

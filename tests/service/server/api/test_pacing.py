"""Very large gRPC messages of one key are spread over time."""

from msdgr_service.domain.keys import local_actor
from msdgr_service.server.api.grpc.pacing import BYTES_PER_SECOND, LARGE_BYTES, Pacer

GREEDY, DOOR = local_actor("greedy"), local_actor("door")


def test_each_large_message_waits_for_the_key_s_earlier_ones():
    pacer = Pacer()
    assert [pacer.book(GREEDY, BYTES_PER_SECOND, now) for now in (0, 0, 0.5)] == [0, 1, 1.5]


def test_a_pause_is_not_saved_up_for_a_later_burst():
    pacer = Pacer()
    assert [pacer.book(GREEDY, BYTES_PER_SECOND, now) for now in (0, 100, 100)] == [0, 0, 1]


def test_small_messages_and_other_keys_never_wait():
    pacer = Pacer()
    pacer.book(GREEDY, BYTES_PER_SECOND, 0)
    assert pacer.book(GREEDY, LARGE_BYTES - 1, 0) == pacer.book(DOOR, BYTES_PER_SECOND, 0) == 0

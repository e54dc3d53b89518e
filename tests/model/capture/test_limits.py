import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from examples.orl import encoded
from msdgr.capture import limits
from msdgr.capture.decoding import decode
from msdgr.capture.limits import MIB, MemoryBudget
from tests.costly_images import COSTLY, FULL_SIZE, SMALL, chunk, jpeg_with_scans, png
from tests.support import refusal

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It reads the memory in use from /proc.")


@pytest.mark.parametrize("name", COSTLY)
def test_a_small_file_that_is_costly_to_decode_is_refused(name):
    make, reason = COSTLY[name]
    error = refusal(decode, make())
    assert error.code == "too_large"
    assert reason in error.detail


def test_decoding_ends_when_its_processor_time_is_used_up(monkeypatch):
    data = png(64, 64, chunk(b"abCd") * 100)
    assert decode(data).shape == (64, 64, 3)
    monkeypatch.setattr(limits, "BASE_SECONDS", -1)
    assert "too long" in refusal(decode, data).detail


def test_a_video_after_a_jpeg_is_not_counted_as_scans():
    assert decode(jpeg_with_scans(64, 0) + b"\xff\xda\0\6abcd" * 5000).shape == (64, 64, 3)


def test_a_large_image_waits_for_memory_and_a_small_one_does_not(monkeypatch):
    budget, large = MemoryBudget(100 * MIB, timeout=0), encoded(Image.new("L", (4000, 3000)), "JPEG")
    monkeypatch.setattr(limits, "DECODING_MEMORY", budget)
    with budget.reserve(100 * MIB):
        assert refusal(decode, large).code == "overloaded"
        assert decode(encoded(SMALL)).shape == (64, 64, 3)
    assert refusal(decode, large[:2000]).code == "bad_image"
    assert decode(large).shape == (3000, 4000, 3)


def test_a_waiting_thread_gets_the_memory_that_another_gives_back():
    budget = MemoryBudget(100 * MIB, timeout=60)

    def reserve():
        with budget.reserve(80 * MIB):
            return "reserved"

    with ThreadPoolExecutor() as pool:
        with budget.reserve(80 * MIB):
            waiting = pool.submit(reserve)
            with pytest.raises(TimeoutError):
                waiting.result(0.05)
        assert waiting.result() == "reserved"


IN_A_NEW_PROCESS = """
import resource, sys
from concurrent.futures import ThreadPoolExecutor
from msdgr import MsdgrError
from msdgr.capture import limits
from msdgr.capture.decoding import decode

def status(name):
    return next(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if line.startswith(name))

data = sys.stdin.buffer.read()
"""


def printed_by(program, data):
    command = [sys.executable, "-c", IN_A_NEW_PROCESS + program]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout.decode().split()


@pytest.fixture(scope="module")
def largest_jpeg():
    return encoded(SMALL.resize(FULL_SIZE, Image.Resampling.NEAREST), "JPEG", progressive=True)


@on_linux
def test_four_50_megapixel_photos_at_once_stay_within_the_shared_memory(largest_jpeg):
    program = """
limits.DECODING_MEMORY = limits.MemoryBudget(limits.SHARED_MEMORY, timeout=300)
before = status("VmRSS")
print(*ThreadPoolExecutor(4).map(lambda _: decode(data).size, range(4)), status("VmHWM") - before)
"""
    *sizes, peak = map(int, printed_by(program, largest_jpeg))
    assert sizes == [FULL_SIZE[0] * FULL_SIZE[1] * 3] * 4
    assert peak < limits.SHARED_MEMORY


@on_linux
def test_running_out_of_memory_is_not_blamed_on_the_image(largest_jpeg):
    # With the first limit Pillow's own allocation fails, and with the second the JPEG library's.
    program = """
for room in (50, 260):
    resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + room * 2**20, resource.RLIM_INFINITY))
    try:
        decode(data)
    except MsdgrError as error:
        print(error.code)
"""
    assert printed_by(program, largest_jpeg) == ["overloaded"] * 2

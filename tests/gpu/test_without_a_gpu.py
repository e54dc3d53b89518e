"""The GPU build of ONNX Runtime on a machine that cannot use it."""

import pytest

from msdgr import Pack, SetupError
from msdgr.packs.extractor import INTEGER_NETWORK, Extractor
from msdgr.runtime import driver
from msdgr.runtime import session as runtime


@pytest.fixture(autouse=True)
def gpu_build(monkeypatch):
    monkeypatch.setattr(runtime, "has_gpu_build", lambda: True)
    monkeypatch.setattr(driver, "LIBRARY", "no-such-driver")
    runtime.gpu_problem.cache_clear()
    yield
    runtime.gpu_problem.cache_clear()


def test_a_missing_driver_is_named_in_one_line(capfd):
    with pytest.raises(SetupError, match="driver is missing") as caught:
        Pack("face", device="cuda")
    assert "build" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_the_fall_back_warns_once_and_runs_in_integers(monkeypatch, caplog):
    loaded, load = [], Extractor._load
    monkeypatch.setattr(
        Extractor, "_load", lambda self, name, **more: loaded.append(name) or load(self, name, **more)
    )
    assert Pack("face").extractor.network.device == "cpu"
    assert INTEGER_NETWORK in loaded
    (warning,) = caplog.messages
    assert "driver is missing" in warning


def test_a_gpu_on_which_nothing_runs_is_not_used(monkeypatch):
    def fail(graph, rows):
        raise RuntimeError("no kernel image\nis available")

    monkeypatch.setattr(runtime, "driver_problem", lambda: None)
    monkeypatch.setattr(runtime.onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(runtime, "_gpu_runner", fail)
    assert runtime.chosen_device("auto") == "cpu"
    with pytest.raises(SetupError, match="no kernel image is available"):
        runtime.chosen_device("cuda")

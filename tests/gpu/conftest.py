"""`make gpu` runs these on a GPU. Otherwise the same code runs with the CPU in the GPU's place."""

import os

import pytest

from msdgr.runtime import session as runtime

ON_A_GPU = bool(os.environ.get("MSDGR_TEST_GPU"))
collect_ignore = [] if ON_A_GPU else ["test_placement.py"]


@pytest.fixture
def cuda(monkeypatch):
    if not ON_A_GPU:
        monkeypatch.setattr(runtime, "CUDA", runtime.CPU)
        monkeypatch.setattr(runtime, "gpu_problem", lambda wanted: None)
    return "cuda"

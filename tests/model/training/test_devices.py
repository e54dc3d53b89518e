"""Which device torch and ONNX Runtime are told to use. CUDA's own calls are replaced by stand-ins."""

from unittest.mock import Mock

import numpy as np
import onnxruntime
import pytest
import torch

from msdgr import SetupError
from msdgr.packs.pack import pack_folder
from msdgr.runtime import session as runtime
from msdgr.training.common.machine import device_for_onnx, training_on
from msdgr.training.iris import pack as iris_pack
from msdgr_service.cli import train


@pytest.fixture
def graph():
    return (pack_folder("iris") / "segmenter.onnx").read_bytes()


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", Mock())
    monkeypatch.setattr(torch, "set_default_device", Mock())
    monkeypatch.setattr(runtime, "_gpu_number", 0)


@pytest.fixture
def gpu_build(monkeypatch):
    """Return the stand-in for the class of ONNX Runtime's sessions."""
    sessions = Mock()
    sessions.return_value.get_providers.return_value = [runtime.CUDA, runtime.CPU]
    sessions.return_value.get_outputs.return_value = [Mock()]
    sessions.return_value.io_binding.return_value.copy_outputs_to_cpu.return_value = [np.zeros(1)]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [runtime.CUDA, runtime.CPU])
    monkeypatch.setattr(runtime, "gpu_problem", lambda wanted: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", sessions)
    return sessions


@pytest.mark.skipif(runtime.has_gpu_build(), reason="needs ONNX Runtime's CPU build")
def test_training_on_cuda_loads_its_onnx_networks_with_the_cpu_build(two_gpus, graph, monkeypatch, tmp_path):
    loaded = []
    monkeypatch.setattr(iris_pack.Job, "checked", Mock())
    monkeypatch.setattr(
        iris_pack, "train_iris_pack", lambda job, *_: loaded.append(runtime.Session(graph, job.device).device)
    )
    train.iris(tmp_path, tmp_path / "pack", work=tmp_path / "work", device="cuda")
    assert loaded == ["cpu"]
    torch.set_default_device.assert_called_once_with(torch.device("cuda:0"))


@pytest.mark.parametrize("rank", [0, 1])
def test_each_process_uses_its_own_gpu_in_both_libraries(two_gpus, gpu_build, graph, monkeypatch, rank):
    monkeypatch.setenv("LOCAL_RANK", str(rank))
    with training_on("cuda"):
        runtime.Session(graph, device_for_onnx("cuda"), batched=False)(np.zeros((1, 8, 8), np.uint8))
    torch.cuda.set_device.assert_called_once_with(torch.device("cuda", rank))
    assert {
        dict(call.kwargs["providers"])[runtime.CUDA]["device_id"] for call in gpu_build.call_args_list
    } == {rank}
    assert gpu_build.return_value.io_binding().bind_output.call_args.args[1:] == ("cuda", rank)


def test_more_processes_than_gpus_is_an_error(two_gpus, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "2")
    with pytest.raises(SetupError, match="nproc-per-node to 2"), training_on("auto"):
        pass

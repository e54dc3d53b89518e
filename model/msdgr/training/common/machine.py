"""Where training runs: a CPU or a GPU, in one process or in the several that `torchrun` starts."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn

from msdgr.errors import SetupError
from msdgr.runtime.session import Device, has_gpu_build, use_gpu

# The others wait while the leader labels photos and trains the stages that are not shared.
PATIENCE = timedelta(days=7)
_sharing = False
log = logging.getLogger(__name__)


def device_for_onnx(device: Device) -> Device:
    """Return the device for the ONNX networks that training uses, such as the detector and the teachers.

    The train extra has ONNX Runtime's CPU build, so they may stay on the CPU while torch uses a GPU.
    """
    if device != "cuda" or has_gpu_build():
        return device
    log.info("ONNX networks run on the CPU. To move them to the GPU too, see docs/guides/training.md.")
    return "cpu"


def _own_gpu() -> torch.device:
    """Return this process's GPU. `torchrun` numbers the processes of each machine from 0."""
    number, count = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if number >= count:
        raise SetupError(
            f"Each process needs its own GPU. Set torchrun's --nproc-per-node to {count} or less."
        )
    return torch.device("cuda", number)


@contextmanager
def training_on(device: Device) -> Iterator[None]:
    """Return a context in which networks and tensors are made on the training device."""
    if device == "cuda" and not torch.cuda.is_available():
        raise SetupError("The device is cuda, but torch found no GPU. Install its CUDA build, or choose cpu.")
    gpu = _own_gpu() if device != "cpu" and torch.cuda.is_available() else None
    if gpu:
        torch.cuda.set_device(gpu)
        torch.set_default_device(gpu)
        use_gpu(gpu.index)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if gpu else "gloo", timeout=PATIENCE, device_id=gpu)
    yield
    if distributed.is_initialized():
        distributed.destroy_process_group()


def on_the_cpu() -> AbstractContextManager[object]:
    return nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")


def tensor(array: Any) -> Tensor:
    """Return an array as a tensor on the training device."""
    return torch.as_tensor(np.ascontiguousarray(array))


def is_leader() -> bool:
    """Say whether this is the leader: the one process that writes files."""
    return not distributed.is_initialized() or distributed.get_rank() == 0


@contextmanager
def leader_first() -> Iterator[None]:
    """Let the leader run a block first, so that the other processes find its caches and checkpoints."""
    if distributed.is_initialized() and not is_leader():
        distributed.barrier()
    yield
    if distributed.is_initialized() and is_leader():
        distributed.barrier()


@contextmanager
def together(model: nn.Module) -> Iterator[None]:
    """Run a stage in all processes. Each draws its own batches, and all average their gradients."""
    global _sharing
    _sharing = distributed.is_initialized()
    if _sharing:
        for values in model.state_dict().values():
            distributed.broadcast(values, 0)
    try:
        yield
    finally:
        _sharing = False


def leaders(*values: float) -> list[float]:
    """Return the leader's values in every process, so that all stop at the same step."""
    if not _sharing:
        return list(values)
    shared = torch.tensor(values, dtype=torch.float64)
    distributed.broadcast(shared, 0)
    return shared.tolist()


def average(gradients: Iterable[Tensor]) -> None:
    if _sharing and (parts := list(gradients)):
        joined = torch.cat([part.flatten() for part in parts])
        distributed.all_reduce(joined)
        joined /= distributed.get_world_size()
        for part, mean in zip(parts, joined.split([part.numel() for part in parts]), strict=True):
            part.copy_(mean.view(part.shape))

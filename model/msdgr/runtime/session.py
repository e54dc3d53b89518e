"""Runs networks. This is the only file that knows the inference engine, which is ONNX Runtime."""

import importlib.metadata
import logging
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as _engine

from msdgr.arrays import Floats, Pixels
from msdgr.errors import SetupError
from msdgr.names import Device as Device
from msdgr.runtime.driver import driver_problem

log = logging.getLogger(__name__)

# A function from a batch of images to a network's outputs.
Runner = Callable[[Pixels], list[Floats]]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
INPUT_NAME, BATCH_AXIS = "pixels", "batch"
MissingOperator: type[Exception] = _engine.NotImplemented
FATAL = 4  # ONNX Runtime logs nothing below this level. It raises its errors too.
# This is four faces. A larger batch is hardly faster on a CPU, and ONNX Runtime never gives its memory back.
CPU_BATCH_VALUES = 160_000
_gpu_number = 0


def use_gpu(number: int) -> None:
    """Choose the GPU for the networks that this process loads from now on. The first GPU has the number 0."""
    global _gpu_number
    _gpu_number = number


def has_gpu_build() -> bool:
    """Say whether the installed ONNX Runtime is the build for GPUs."""
    return CUDA in onnxruntime.get_available_providers()


def chosen_device(wanted: Device) -> Literal["cpu", "cuda"]:
    """Return where networks run. Raise `SetupError` if a GPU is demanded, and none can be used."""
    refuse_both_builds("onnxruntime", "onnxruntime-gpu")
    if wanted == "cpu":
        return "cpu"
    if not (problem := gpu_problem(wanted)):
        return "cuda"
    if wanted == "cuda":
        raise SetupError(f"The device is cuda, but msdgr found no GPU. {problem}, or choose the device cpu.")
    return "cpu"


@cache
def gpu_problem(wanted: Device) -> str | None:
    """Say why no GPU can be used, and what to do. Whoever has the GPU build is warned once of a fall back."""
    if not has_gpu_build():
        return "Install ONNX Runtime's GPU build (docs/guides/deployment.md)"
    problem = driver_problem() or _trial_problem()
    if problem and wanted == "auto":
        log.warning("The networks run on the CPU. %s.", problem)
    return problem


def _trial_problem() -> str | None:
    """Run a tiny network. That fails without CUDA's libraries, or on a GPU that the build cannot use."""
    from msdgr.runtime.gpu import trial_graph

    onnxruntime.set_default_logger_severity(FATAL)
    onnxruntime.preload_dlls()
    try:
        _gpu_runner(trial_graph(), None)(np.zeros((1, 1, 4, 4), np.uint8))
    except Exception as error:  # ONNX Runtime's errors have no root of their own.
        cause = " ".join(str(error).split()).rstrip(".")
        return f"A trial failed ({cause}). Check the GPU's model and libraries (docs/guides/deployment.md)"
    return None


class Session:
    """A loaded ONNX network that has one uint8 input. Several threads may call it at once."""

    def __init__(self, graph: bytes, device: Device = "auto", threads: int = 1, batched: bool = True) -> None:
        """Load `graph`, the bytes of an ONNX file.

        On a GPU, the calls of several threads are joined into batches. Set `batched` to false for a network
        that may accept only one image at a time. It then gets batches only on a GPU, and only after a trial.
        """
        self.device = chosen_device(device)
        if self.device == "cuda":
            from msdgr.runtime.gpu import on_gpu  # It needs onnx, which is slow to import.

            self._run = on_gpu(graph, _gpu_runner, batched)
        else:
            self._run = in_parts(_cpu_runner(graph, threads), CPU_BATCH_VALUES if batched else 0)

    def outputs(self, pixels: Pixels) -> list[Floats]:
        """Return all the network's outputs for a batch of images. Each output has one row for each image."""
        return self._run(np.ascontiguousarray(pixels))

    def __call__(self, pixels: Pixels) -> Floats:
        """Return the network's first output for a batch of images."""
        return self.outputs(pixels)[0]


def in_parts(run: Runner, most_values: int = 0) -> Runner:
    """Return a function that takes a batch, and gives `run` one image or up to `most_values` at a time."""

    def in_turn(pixels: Pixels) -> list[Floats]:
        rows = max(most_values // math.prod(pixels.shape[1:]), 1)
        if len(pixels) <= rows:
            return run(pixels)
        each = [run(pixels[start : start + rows]) for start in range(0, len(pixels), rows)]
        return [np.concatenate(output) for output in zip(*each, strict=True)]

    return in_turn


def refuse_both_builds(cpu_build: str, gpu_build: str) -> None:
    """Raise `SetupError` if a library's CPU and GPU builds are both installed.

    They overwrite each other's files, and then fail in ways that are hard to understand.
    """
    if all(any(importlib.metadata.distributions(name=name)) for name in (cpu_build, gpu_build)):
        raise SetupError(f"{cpu_build} and {gpu_build} are both installed. Uninstall both, then install one.")


def open_session(
    graph: bytes, providers: Sequence[str], threads: int = 1, rows: int | None = None
) -> onnxruntime.InferenceSession:
    """Load a graph into ONNX Runtime. If `rows` fixes the batch size, all shapes are computed once, here."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = FATAL
    if rows:
        options.add_free_dimension_override_by_name(BATCH_AXIS, rows)
    # By default, a session's first run tries every one of cuDNN's algorithms on each convolution.
    on_gpu = {"device_id": _gpu_number, "cudnn_conv_algo_search": "HEURISTIC"}
    placed = [(name, {} if name == CPU else on_gpu) for name in providers]
    # With its fallback, ONNX Runtime switches to the CPU after a failure.
    return onnxruntime.InferenceSession(graph, options, providers=placed, enable_fallback=False)


def _cpu_runner(graph: bytes, threads: int) -> Runner:
    session = open_session(graph, [CPU], threads)
    return lambda pixels: session.run(None, {INPUT_NAME: pixels})


def _gpu_runner(graph: bytes, rows: int | None) -> Runner:
    """Load a graph on the GPU. Each run copies the input to the GPU once, and the outputs back once."""
    session = open_session(graph, [CUDA, CPU], 1, rows)
    if session.get_providers()[0] != CUDA:
        raise SetupError("A network did not load on the GPU, which may lack memory or CUDA's libraries.")
    device = ("cpu", 0) if session.get_providers()[0] == CPU else ("cuda", _gpu_number)

    def run(pixels: Pixels) -> list[Floats]:
        binding = session.io_binding()
        binding.bind_cpu_input(INPUT_NAME, pixels)
        for output in session.get_outputs():
            binding.bind_output(output.name, *device)
        session.run_with_iobinding(binding)
        outputs: list[Floats] = binding.copy_outputs_to_cpu()
        return outputs

    return run

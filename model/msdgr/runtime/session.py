"""Runs networks. This is the only file that knows the inference engine, which is ONNX Runtime."""

import importlib.metadata
from collections.abc import Callable, Sequence

import cv2
import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as _engine

from msdgr.arrays import Floats, Pixels
from msdgr.errors import SetupError
from msdgr.names import Device as Device

# A function from a batch of images to a network's outputs.
Runner = Callable[[Pixels], list[Floats]]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
INPUT_NAME, BATCH_AXIS = "pixels", "batch"
MissingOperator: type[Exception] = _engine.NotImplemented
AVX_512_VNNI = 23  # OpenCV's CV_CPU_AVX_512VNNI, which its Python module does not name
_gpu_number = 0


def use_gpu(number: int) -> None:
    """Choose the GPU for the networks that this process loads from now on. The first GPU has the number 0."""
    global _gpu_number
    _gpu_number = number


def has_gpu_build() -> bool:
    """Say whether the installed ONNX Runtime is the build for GPUs."""
    return CUDA in onnxruntime.get_available_providers()


def has_vnni() -> bool:
    """Say whether the processor has AVX-512 VNNI, a set of instructions for networks in 8-bit integers."""
    return cv2.checkHardwareSupport(AVX_512_VNNI)


class Session:
    """A loaded ONNX network that has one uint8 input. Several threads may call it at once."""

    def __init__(self, graph: bytes, device: Device = "auto", threads: int = 1, batched: bool = True) -> None:
        """Load `graph`, the bytes of an ONNX file.

        Set `batched` to false for a network that accepts only one image at a time. Otherwise, on a GPU,
        the calls of several threads are joined into batches.
        """
        refuse_both_builds("onnxruntime", "onnxruntime-gpu")
        self.device = "cuda" if device != "cpu" and gpu_is_usable(graph) else "cpu"
        if device == "cuda" != self.device:
            raise SetupError(
                "The device is cuda, but ONNX Runtime found no GPU. Install the GPU build "
                "(docs/guides/deployment.md), or choose the device cpu."
            )
        self._batched = batched
        if self.device == "cuda":
            from msdgr.runtime.gpu import on_gpu  # It needs onnx, which only the GPU install has.

            self._run = on_gpu(graph, _gpu_runner, batched)
        else:
            self._run = _cpu_runner(graph, threads)

    def outputs(self, pixels: Pixels) -> list[Floats]:
        """Return all the network's outputs for a batch of images. Each output has one row for each image."""
        pixels = np.ascontiguousarray(pixels)
        if self._batched:
            return self._run(pixels)
        each = [self._run(image[None]) for image in pixels]
        return [np.concatenate(output) for output in zip(*each, strict=True)]

    def __call__(self, pixels: Pixels) -> Floats:
        """Return the network's first output for a batch of images."""
        return self.outputs(pixels)[0]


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
    options.log_severity_level = 3
    if rows:
        options.add_free_dimension_override_by_name(BATCH_AXIS, rows)
    placed = [(name, {} if name == CPU else {"device_id": _gpu_number}) for name in providers]
    session = onnxruntime.InferenceSession(graph, options, providers=placed)
    # Without this, ONNX Runtime silently switches to the CPU after a run fails.
    session.disable_fallback()
    return session


def gpu_is_usable(graph: bytes) -> bool:
    if not has_gpu_build():
        return False
    onnxruntime.preload_dlls()
    return CUDA in open_session(graph, [CUDA, CPU]).get_providers()


def _cpu_runner(graph: bytes, threads: int) -> Runner:
    session = open_session(graph, [CPU], threads)
    return lambda pixels: session.run(None, {INPUT_NAME: pixels})


def _gpu_runner(graph: bytes, rows: int | None) -> Runner:
    """Load a graph on the GPU. Each run copies the input to the GPU once, and the outputs back once."""
    session = open_session(graph, [CUDA, CPU], 1, rows)
    if session.get_providers()[0] != CUDA:
        raise SetupError(
            "A network did not load on the GPU, which may be out of memory. "
            "Free some GPU memory, or choose the device cpu."
        )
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

"""The one wrapper around ONNX Runtime."""

import importlib.metadata
import os
from typing import Literal

# ONNX Runtime reports its use to Microsoft unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime

from msdgr.arrays import Floats, Pixels
from msdgr.errors import SetupError

Device = Literal["auto", "cpu", "cuda"]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def refuse_twins(cpu_build: str, gpu_build: str) -> None:
    """Two builds of one library overwrite each other's files, and then fail in odd ways."""
    if all(any(importlib.metadata.distributions(name=name)) for name in (cpu_build, gpu_build)):
        raise SetupError(f"{cpu_build} and {gpu_build} are both installed. Uninstall both, then install one.")


class Model:
    """An ONNX file with one uint8 input. It may run on several threads at once."""

    def __init__(self, graph: bytes, device: Device = "auto", threads: int = 1) -> None:
        refuse_twins("onnxruntime", "onnxruntime-gpu")
        providers = [CPU]
        if device != "cpu" and CUDA in onnxruntime.get_available_providers():
            onnxruntime.preload_dlls()
            providers = [CUDA, CPU]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        # Both when it loads and when a run fails, ONNX Runtime would go on with the CPU in silence.
        self._session.disable_fallback()
        self.device = "cuda" if CUDA in self._session.get_providers() else "cpu"
        if device == "cuda" and self.device != "cuda":
            raise SetupError(
                "The device is cuda, but ONNX Runtime found no GPU. Install the GPU build "
                "(docs/operations.md), or choose the device cpu."
            )

    def outputs(self, pixels: Pixels) -> list[Floats]:
        results: list[Floats] = self._session.run(None, {"pixels": np.ascontiguousarray(pixels)})
        return results

    def __call__(self, pixels: Pixels) -> Floats:
        return self.outputs(pixels)[0]

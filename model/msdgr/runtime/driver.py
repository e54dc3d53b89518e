"""Asks NVIDIA's driver whether a GPU can be used. ONNX Runtime would answer with pages of errors."""

import ctypes
import sys

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
CUDA_13 = 13_000  # as the driver counts versions


def driver_problem() -> str | None:
    """Say why the driver cannot run CUDA 13 programs, and what to do. Return None if it can."""
    try:
        driver = ctypes.CDLL(LIBRARY)
    except OSError:
        return "NVIDIA's driver is missing. Install version 580 or later, and give a container the GPU"
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    if version.value < CUDA_13:
        return "NVIDIA's driver is too old. Install version 580 or later"
    if error := driver.cuInit(0):
        return f"NVIDIA's driver gave CUDA error {error}. Check nvidia-smi and CUDA_VISIBLE_DEVICES"
    return None

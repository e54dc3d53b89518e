"""Mixed precision for training, on the processors where it is faster."""

import torch


def fast() -> torch.autocast:
    """Products run in bfloat16 inside this, if the CPU has instructions for it."""
    return torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))

"""Runs ONNX networks on a CPU or a GPU."""

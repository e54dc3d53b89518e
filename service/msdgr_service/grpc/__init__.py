"""The messages of the gRPC API. `proto/generate.py` writes them from the proto file."""

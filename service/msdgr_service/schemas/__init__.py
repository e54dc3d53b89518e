"""The fields and requests of the API, which REST and gRPC share."""

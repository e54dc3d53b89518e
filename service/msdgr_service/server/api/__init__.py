"""The table of calls, and the gateway through which REST and gRPC reach it."""

"""`msdgr proto`."""

from importlib.resources import files


def proto() -> None:
    """Print the gRPC interface, from which you can generate a client. Save it as msdgr/v1/matcher.proto."""
    print(files("msdgr_service.grpc").joinpath("matcher.proto").read_text("utf-8"), end="")

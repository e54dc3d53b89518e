"""Programs that call the service as its clients. They import no server code."""

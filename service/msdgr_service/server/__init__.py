"""The server. It connects only to its database and to Redis."""

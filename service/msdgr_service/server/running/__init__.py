"""Starts and stops the server, its processes and its background tasks."""

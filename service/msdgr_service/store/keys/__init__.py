"""Stores API keys, and holds the keys that encrypt the data."""

"""Exports the database to a file, and restores such files."""

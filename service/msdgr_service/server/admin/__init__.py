"""Manages galleries, subjects, templates, API keys and the master key."""

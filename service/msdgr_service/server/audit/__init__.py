"""Writes and reads the audit trail and its events."""

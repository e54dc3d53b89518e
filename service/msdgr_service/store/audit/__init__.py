"""Stores the audit trail, the events, and when keys and cameras were last seen."""

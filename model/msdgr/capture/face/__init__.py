"""Finds, aligns and checks faces."""

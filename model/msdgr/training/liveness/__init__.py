"""Trains the liveness model."""

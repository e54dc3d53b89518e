"""Trains an iris pack."""

"""Trains a face pack."""

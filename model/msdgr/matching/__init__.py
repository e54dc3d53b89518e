"""Compares templates, and turns their similarities into scores."""

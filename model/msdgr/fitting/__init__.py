"""Fits calibrations and thresholds to labelled images."""

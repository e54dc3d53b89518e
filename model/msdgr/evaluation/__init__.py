"""Measures error rates on labelled images."""

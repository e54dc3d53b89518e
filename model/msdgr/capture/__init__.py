"""Turns an image into an aligned face or iris."""

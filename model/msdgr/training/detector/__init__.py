"""Trains the face detector and its checker."""

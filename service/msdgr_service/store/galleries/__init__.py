"""Stores galleries, their subjects and their templates."""

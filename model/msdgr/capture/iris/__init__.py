"""Finds, unwraps and checks irises."""

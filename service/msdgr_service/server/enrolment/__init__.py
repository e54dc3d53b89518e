"""The calls that enrol subjects, one at a time or from a staff list. Each one plans, checks and applies."""

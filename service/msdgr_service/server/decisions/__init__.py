"""The calls that verify, identify and detect."""

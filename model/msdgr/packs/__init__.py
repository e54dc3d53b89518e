"""Loads packs. All weights that msdgr ships are in `embedded/`."""

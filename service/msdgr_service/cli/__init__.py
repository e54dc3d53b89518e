"""The `msdgr` command, with one file for each of its commands."""

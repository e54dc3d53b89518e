"""`msdgr import`: reads a staff list, and brings a gallery up to date with it."""

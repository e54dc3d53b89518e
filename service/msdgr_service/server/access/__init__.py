"""Which calls a key may make, and how many."""

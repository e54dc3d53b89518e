"""The connections, the tables and their migrations."""

"""All SQL and all encryption."""

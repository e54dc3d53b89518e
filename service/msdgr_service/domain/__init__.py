"""The rules: who may pass, and what a key may do. There is no SQL and no HTTP here."""

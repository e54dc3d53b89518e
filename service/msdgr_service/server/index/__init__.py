"""Finds the shortlist of a search, with FAISS or with Redis."""

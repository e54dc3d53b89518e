"""Finds who needs attention, and corrects a gallery after a decision."""

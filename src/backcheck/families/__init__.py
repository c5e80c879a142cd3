"""The kinds of benchmark item."""

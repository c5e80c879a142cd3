"""Rule books for a fund of several stocks."""

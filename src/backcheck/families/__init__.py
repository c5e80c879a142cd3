"""The built-in families of benchmark items. None imports another."""

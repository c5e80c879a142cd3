"""The grammars from which strategies are generated."""

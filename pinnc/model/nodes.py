"""The SymPy nodes that the language needs beyond SymPy's own."""

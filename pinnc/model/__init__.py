"""Names, shapes and checks: lowers a tree to scalar SymPy equations."""

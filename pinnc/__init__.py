"""pinnc: a compiler for physics-informed neural networks."""

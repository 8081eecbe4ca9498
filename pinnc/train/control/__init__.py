"""What an optimality system needs beyond Newton's method: a start by descent, vanishing smoothings, and arcs."""

"""The lowest modes of a linear, homogeneous problem."""

"""Many experiments: each is the stated problem with its own constants, data and networks."""

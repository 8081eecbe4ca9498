"""How good a solution is: corrections, the ladder, norms, stability and second-order tests."""

"""Causal problems, solved in windows of time, one after another."""

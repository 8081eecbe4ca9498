"""The discrete problem: points, rows, the directions of change, scaling and cSA weights."""

"""Factors of linear least-squares problems. They know nothing of terms, points or networks."""

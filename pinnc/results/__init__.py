"""Solutions, and the run folders that keep them."""

"""Unknown laws. Their weights are numbers of an ordinary fit, which is solved again as their smoothing is chosen."""

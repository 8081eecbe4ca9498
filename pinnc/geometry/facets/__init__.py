"""Regions as flat facets, for shapes whose walls are too many or too free for cells."""

import numpy as np

from pinnc.geometry.mesh import Mesh
from pinnc.shapefiles.decimals import tidied


def curved(found: dict[str, np.ndarray]) -> Mesh:
    tolerance = 1e-11 * abs(found["points"]).max()
    return Mesh(tidied(found["points"], tolerance), found["facets"], tidied(found["curves"], tolerance), 1e-5)

"""Facets are cut where a wall crosses them, and stay few where it only runs along them."""

import numpy as np
import pytest

from pinnc.geometry import Box, Implicit, simplices
from pinnc.geometry.facets.cutting import Facets, cut_at, cut_by
from pinnc.geometry.surfaces import Frame
from pinnc.geometry.walls import outline

X, Y = ("coordinate", 0), ("coordinate", 1)
BELL = ("exp", ("mul", -200.0, ("pow", ("add", X, -0.5), 2.0)))
WALLS = {
    "lies in it": (("mul", Y, ("sin", ("mul", 7.0, X))), [np.pi / 7, 2 * np.pi / 7]),
    "nears it": (("add", Y, ("mul", -0.3, BELL)), []),
    "crosses it at a slant": (
        ("add", Y, ("mul", -0.1, BELL), 1e-3),
        0.5 + np.array([-1, 1]) * np.sqrt(np.log(100) / 200),
    ),
}


def floor(*marks):
    ends = np.column_stack([marks, np.zeros(len(marks))])
    count = len(marks) - 1
    normals = np.tile([0.0, -1.0], (count, 1))
    return Facets(np.stack([ends[:-1], ends[1:]], axis=1), normals, np.ones(count, bool), np.full(count, None), 0)


@pytest.mark.parametrize("how", WALLS)
def test_a_wall_along_a_facet_cuts_it_only_where_the_side_changes(how):
    (level, crossings), box = WALLS[how], Box((-0.1, -0.1), (1.1, 1.1))
    (wall,) = outline(Implicit(level, box), Frame(np.array(box.lower), np.array(box.upper)))
    corners = cut_at(floor(0, 1), wall, 0).corners
    assert len(corners) < 1000
    assert simplices.measures(corners).sum() == pytest.approx(1)
    for crossing in crossings:
        assert abs(corners[..., 0] - crossing).min() < 2e-7


def test_facets_are_cut_alike_in_every_batch(monkeypatch):
    monkeypatch.setattr(simplices, "BATCH", 2)
    posts = np.array([[[x, -1], [x, 1]] for x in (0.25, 0.5, 2.5, 4.75)])
    corners = cut_by(floor(*range(6)), posts, 1e-9).corners
    assert len(corners) == 9
    assert np.unique(corners[..., 0].round(12)) == pytest.approx([0, 0.25, 0.5, 1, 2, 2.5, 3, 4, 4.75, 5])

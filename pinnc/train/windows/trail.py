"""The windows that a march has left behind, and the solution that they make."""

from dataclasses import replace

import numpy as np

from pinnc.collocation.patch_slabs import PatchSlab
from pinnc.collocation.slabs import TINY, Slab
from pinnc.collocation.time_nodes import TimeNodes
from pinnc.collocation.window import Window
from pinnc.geometry.tiling import Tiling
from pinnc.networks.approximation import Approximation
from pinnc.networks.patches import Patchwork, grouped
from pinnc.train.windows.course import Course

SAME_TIME = 1e-9  # of a window


class Trail:
    def __init__(self, course: Course, blank: Approximation, nodes: TimeNodes, in_space: np.ndarray) -> None:
        self.course, self.blank, self.time = course, blank, course.first
        box = Patchwork(Tiling(*np.array([[[-1.0]], [[1.0]]]).repeat(course.axes, 2)), in_space, np.empty(0))
        units = box.units(0, np.cos(np.pi * np.random.default_rng(0).random((8 * in_space.size + 1, course.axes))))
        _, singular, shapes = np.linalg.svd(units.view(float)[:, : None if course.axes else 1], full_matrices=False)
        self._shapes = singular / singular[0], shapes
        in_time = np.repeat(nodes.frequencies, in_space.shape[1])
        self.frequencies = np.insert(np.tile(in_space, len(nodes.frequencies)), course.system.domain.space, in_time, 0)
        self.earlier: Approximation | None = None
        self.ends = [course.first]
        self.recent: list[Window] = []  # all of them, if a term reads at other times
        self.recalled_span = 0  # the most windows that one delayed read has stepped over
        self.magnitudes: list[np.ndarray] = []  # with no space, of each derivative of each function in each window
        bodies = course.system.bodies
        self._functions = [[index for index, own in enumerate(bodies) if own == body] for body in dict.fromkeys(bodies)]
        # For each body: the corners of its boxes, and each of its functions' weights and sizes.
        self._boxes: list[list[tuple[np.ndarray, ...]]] = [[] for _ in self._functions]

    def resume(self, earlier: Approximation) -> None:
        """Takes over the windows of an earlier solve, if they have these networks."""
        functions = [earlier.functions[name] for name in self.course.system.functions]
        patches, axis = [one.patches for one in functions if one.patches], self.course.system.domain.space
        tiling, rates = patches[0].tiling, patches[0].frequencies
        ends = np.unique([tiling.lower[:, axis], tiling.upper[:, axis]])[:: int(self.course.sense)].tolist()
        fits = rates.shape == self.frequencies.shape and np.allclose(rates, self.frequencies, rtol=1e-14, atol=0)
        if fits and not (self.course.recalls and ends[-1] != self.course.last):
            for boxes, own in zip(self._boxes, self._functions, strict=True):
                scales, tiling = np.array([[functions[index].scale] for index in own]), patches[own[0]].tiling
                weights = np.array([patches[index].weights for index in own]) * scales[..., None]
                boxes[:] = [(tiling.lower.T, tiling.upper.T, weights, scales * np.ones(len(tiling)))]
            self.earlier, self.ends, self.time = earlier, ends, ends[-1]

    def add(self, window: Window, slab: Slab, sizes: np.ndarray) -> None:
        times, axis = sorted((window.time, window.end)), self.course.system.domain.space
        weights = window.weights(*self._shapes)
        for boxes, own in zip(self._boxes, self._functions, strict=True):
            live, tiling = (
                slab.rows.bodies.tiling_of(own[0]) if isinstance(slab, PatchSlab) else ([0], self.course.roots)
            )
            ends = zip((tiling.lower, tiling.upper), times, strict=True)
            corners = (np.insert(end.T, axis, time, 0) for end, time in ends)
            boxes.append((*corners, weights[own][:, live], np.outer(sizes[own], np.ones(len(tiling)))))
        self.time = window.end
        self.ends.append(window.end)
        if not self.course.axes:
            self.magnitudes.append(np.abs(window.jets).max(axis=(1, 2, 4)))
        if self.course.recalls:
            self.recent.append(window)

    def recalled(
        self, current: Window, function: int, order: int, when: np.ndarray, now: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A derivative of a function of time alone, and whether each time lies ahead of `now`."""
        sense, windows, found = self.course.sense, [*self.recent, current], np.zeros(when.size)
        times = np.nan_to_num(when.ravel(), nan=current.time)
        indices = np.searchsorted(sense * np.array(self.ends[1:]), sense * times)
        self.recalled_span = max(self.recalled_span, int(np.ptp(indices)) if len(when) == 1 else 0)
        for index, rows in grouped(indices):
            window = windows[index]
            shares, nodes = np.clip((times[rows] - window.time) / window.width, 0, 1), window.nodes
            found[rows] = window.jets_at(nodes.interpolating(shares), nodes.differentiating(shares))[
                order, :, 0, function, 0
            ]
        return found.reshape(when.shape), (when - now) / current.width > SAME_TIME + np.abs(
            np.spacing(now) / current.width
        ) * 64

    def approximation(self, tolerance: float) -> Approximation:
        """No function has an offset, since the digits of its small values would be lost beside it."""
        names, functions = self.course.system.functions, dict(self.blank.functions)
        for boxes, indices in zip(self._boxes, self._functions, strict=True):
            boxes[:] = [tuple(np.concatenate(parts, axis=1) for parts in zip(*boxes, strict=True))]
            lower, upper, weights, sizes = boxes[0]
            tiling = Tiling(lower.T.copy(), upper.T.copy())
            for name, own, local in zip((names[index] for index in indices), weights, sizes, strict=True):
                scale = 2.0 ** np.ceil(np.log2(local.max())) if (known := local.max() > TINY) else 1.0
                patches = Patchwork(tiling, self.frequencies, own / scale, local / scale if known else None)
                functions[name] = replace(functions[name], scale=float(scale), patches=patches)
        return Approximation(functions, self.blank.numbers, tolerance)

"""The rate of whole Gauss-Newton steps on Burgers' equation, beside this machine's float64 matrix product.

    python benchmarks/gauss_newton.py

A step counts as N*P^2 + P^3/3 operations, for N rows and P weights. Rejected tries add to its time, but not its count.
"""

import time

from common import header, known, product_rate, row

from pinnc import codegen, policy
from pinnc.collocation.points import draw_refined
from pinnc.collocation.rows import Rows
from pinnc.plan import make_plan
from pinnc.runtime.monitor import Monitor
from pinnc.train.optimizers.gauss_newton import GaussNewton
from pinnc.train.rounds import Training
from pinnc.train.start import begin
from pinnc.train.strategy import is_affordable


def main():
    problem = known("burgers")
    plan = make_plan(problem.lowered, problem.settings())
    task, approximation = begin(codegen.load(problem.lowered), plan, plan.stages[-1], None)
    monitor = Monitor(time.perf_counter(), 1e9, lambda _: None, lambda *_: None, lambda: False, lambda _: {})
    training, optimizer = Training(task, approximation, monitor), GaussNewton()
    header("Width", "P", "N", "ms a step", "GFLOP/s", "Matrix product", "Share")
    while is_affordable(weights := training.weights):
        for _ in range(2 if training.defects else 10):
            training.round(optimizer, 10, "training", 0.0)
        blocks, _ = draw_refined(training.task, training.approximation, optimizer.rows_for(weights), training.peaks)
        rows, peak, start = Rows(training.task, blocks, training.approximation), product_rate(), time.perf_counter()
        optimizer.run(rows, training.approximation, 20, lambda: False)
        seconds = (time.perf_counter() - start) / optimizer.taken
        rate = (rows.batch.size * weights**2 + weights**3 / 3) / seconds / 1e9
        sizes = training.approximation.functions["u"].network.width, weights, rows.batch.size
        row(*sizes, f"{1e3 * seconds:.0f}", f"{rate:.0f}", f"{peak:.0f}", f"{rate / peak:.2f}")
        training.widen(policy.WIDEN)


if __name__ == "__main__":
    main()

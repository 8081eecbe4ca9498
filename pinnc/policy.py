"""The thresholds that decide when to train, widen, judge and stop, and what counts as converged.

A *defect* is the norm of the scaled residuals, and errors are relative. A *ratio* is the share of the defect that a
correction leaves. Constants that only tune one algorithm, such as a count of samples, stay beside it.
"""

from typing import NamedTuple

# How small is small

ROUNDING = 1e-12  # a defect or a change that double precision leaves, so that no step can be expected to lower it
ERROR_AT_ROUNDING = 1e-11  # an error that such a defect causes even in a stable problem
NOISY_DEFECT = 1e-10  # one that may be all rounding, so that a correction need not lower it to be believed
LEAST_STAGNANT = 1e-7  # a smaller defect that will not fall may be amplified rounding, and is no sign of a fault
SOLVED = 1e-5  # a defect at which the equations hold: what is then still wrong is not for want of training
ROUGHLY_SOLVED = 3e-3  # the same for a pilot, whose few random tangents can do little better
NEAR = 2e-2  # a defect from which Newton's method usually converges
ACCURATE = 1e-4  # an error at which second-order tests of the solution mean something
LINEAR = 1e-2  # an error up to which the linearized equations hold, and give a bound
ROUGH = 0.3  # an error or a defect beyond which a correction says little

# Training

FEW_AXES = 4  # beyond which no sample resolves local detail, so that a network must find the structure of its answer
ROWS_PER_WEIGHT = 2.0  # enough that a round cannot fit its points and miss those between
MOST_TRAINED_COLUMNS = 4000  # of a dense Gauss-Newton step on a CPU, whose cost is cubic
STAGE_ROUNDS = 6  # at most, for an easier stage, which need only give the next its start
FIRST_ROUNDS = 20  # at most, before the first judgement, which may show that more are of no use
LEAST_ROUNDS = 4  # between two judgements at first, while a correction may well finish the solve
MORE_ROUNDS = 3  # after each judgement that does not, so that judging takes an ever smaller share
MOST_ROUNDS = 16  # between two judgements, so that a checkpoint's estimate stays recent
STALL = (4, 1.3)  # so many rounds that lower the defect by less than this factor: a correction will do more
STALL_TO_WIDEN = (3, 1.5)  # the same, for when more weights will do more than more steps
ROUNDS_TO_WIDEN = 10  # after which they will in any case
WIDEN = 1.35  # times the width, which nearly doubles the weights
PROGRESS = 1.2  # the least fall of the estimate between two judgements that is more than chance
MOST_IDLE = 5  # judgements in a row without it, before the solve gives up
STUCK_DEFECT = 0.1  # far from a solution; if the ratio is also above the next, the loss has a false valley
STUCK_RATIO = 0.5
LEAST_OBJECTIVE_WEIGHT = 1e-3  # against the equations; damped steps would no longer follow a lighter objective
WORK_MARGIN = 1.5  # on counted work that must fit in the time, as the machine's rate varies
MOST_RESERVE = 0.5  # of the time, that training leaves to the judge
REFERENCE_MARGIN = 10.0  # by which the solve that judges a recipe is closer, so that its own error adds little

# Corrections and the ladder

ROWS_PER_COLUMN = 2.5  # more than in training, since almost no damping keeps a step smooth between its points
LEAST_ROWS = 1500  # for a small space, so that the points still cover the domain
OVERFIT = 4.0  # the residual at a spike over that of the fit, beyond which rows are added there
GOOD_RATIO = 0.7  # a step that leaves less has not overshot, and another like it will help
COPIES = (1, 2, 3, 4, 6, 8, 11, 15, 20)  # of each network's tangents on each rung, which about doubles the cost
MOST_COLUMNS = 7000  # of a dense factor on a CPU, for its time and memory
MOST_COLUMNS_A_COPY = 3000  # so that two rungs fit within that
LARGE_MODEL_COLUMNS = 1000  # that a copy of a larger model gives, so that several rungs fit
LIGHT_DAMPING = 1e-6  # more would hide an error that the equations barely feel
FALL = 0.9  # a judge with a larger ratio has not understood the error
SWIFT = 0.1  # one with a smaller has understood nearly all of it
PAYING_RATIO = 0.15  # under which another rung gains more than training would, whatever it costs
PAYING_WORK = 2.0  # times the work so far, up to which a rung is tried before more training
CHEAP_COLUMNS = 2000  # a rung that is worth climbing only to tighten the bound on a number that seems to vanish

# Penalties. The weight is that of the cost's rows beside the equations', so the bias goes with its square.

FIRST_COST_WEIGHT = 0.1  # a bias of a few percent, under which the equations do not yet hold training back
LEAST_TRAINED_COST_WEIGHT = 1e-2  # under a lighter cost, damped steps crawl along the equations and the bounds
LEAST_COST_WEIGHT = 1e-5  # a bias that is near rounding
BIAS_SHARE = 0.1  # of training's defect, that the weight squared is; a heavier penalty would lock the networks
TRAINED_EXCESS = 1e-3  # over a bound, down to which training doubles the bounds' weight; damped steps then crawl
MOST_BOUND_WEIGHT = 1e3  # beside the cost, in training, for bounds that cannot be met
LEAST_JUDGED_BOUND_WEIGHT = 100.0  # under which a slight excess may not yield at all, and so show in no gap
HEAVIER_BOUNDS = (
    4.0  # on each rung: under a bound on a state, the control's bias falls only about as fast as this rises
)
LIGHTER_COST = 1.5  # the least by which a rung lowers the weight, so that its gap holds half of the bias
BIAS_FALL = 15.0  # of the defect under a penalty that is 100 times heavier, which shows that it is still mostly bias
HARMLESS_BIAS = 1.0  # times `tol`, which the next two rungs make negligible
LUCKIEST_FALL = 0.3  # of the error from one rung to the next, that is believed where no residual can show it
SETTLED_STEP = 0.2  # of `tol`: a Newton step after which the minimum counts as found

# Functions that are left to the data

TYPICAL_RATE = 4.0  # of a function's variation, over the length of the domain
FIRST_SMOOTHING = 1e-4  # beside the data, in training, before the rule has a solution to choose from
MOST_SMOOTHED_WEIGHT = 0.3  # of the data beside the equations
SMOOTHED_PULL = 1.0  # that weight, over the root of the defect in units of the noise: a lighter one locks
LIGHTER_SMOOTHED = 1.5  # by which each rung lowers it, so that its gap holds half of the bias
NOISY = 1e-4  # of the data's typical size: a smaller scatter is taken for no noise at all
RIVAL_SMOOTHING = 30.0  # by which a rival fit of exact data is smoothed more, to show what hangs on their last digits
UNDETERMINED = 0.3  # a relative standard error at which the data say little about a function
# Of the variance of an unknown: if more is the prior's, the data do not determine it. By whether the solve has
# converged, since equations that hold only roughly seem to say something of it.
DECIDED_BY_SMOOTHING = {True: 0.9, False: 0.5}

# Very many measurements

MANY_ROWS = 8000  # of one observation, beyond which they would cost a step more than its equations do
CONDENSED_ERROR = 0.03  # of `tol`: the share of a solution's variation that polynomials in the cells may miss
FINER_CELLS = 3.0  # by which cells are made better than that, so that they still do once the solution has moved
MOST_CONDENSINGS = 4

# The verdict

CONTRACTION = 0.7  # the most that a gap may be of the one before, for the rest of the series to be bounded
SEARCHED = 1e-4  # of `tol`, to which an extreme value is sought while solutions are compared
TABLE_SLACKS = (1e-6, 1e-3)  # of its extent, by which a table may be overrun: `tol`, but no less and no more
RESOLVED = 3.0  # a quantity no larger than so many times its error cannot be told from zero
NEGLIGIBLE_NUMBER = 1e-3  # the share of its typical size against which a number that vanishes is measured
NEGLIGIBLE_NETWORK = 1e-2  # the same for a constant network, whose scale has followed its variation down
NEGLIGIBLE_EXPRESSION = 1e-7  # and for a constant expression of networks, whose scale has not
HARMLESS = 30.0  # an amplification of residuals that the estimate bears even if the ladder has missed it
PLAINLY_STABLE = 100.0  # one that no null mode could show, so that a single rung proves the solution isolated
SINGULAR = 1e9  # one that only rounding holds back
SETTLED = 3.0  # the most by which that of an isolated solution may move between two rungs

# Patches


class Degrees(NamedTuple):
    """Of the polynomials that a local network does about as well as."""

    first: int  # narrow, since continuation takes many steps
    step: int  # by which a judge is wider, so that it sees most of the error
    a_digit: float  # for each further digit that is asked for, before splitting pays better
    most: int  # beyond which the units are no longer independent in double precision


DEGREES = {1: Degrees(10, 4, 1.5, 22), 2: Degrees(6, 2, 1.2, 16), 3: Degrees(6, 1, 0.45, 13)}  # by the number of axes
BALANCE = 1e3  # the weight of a balance row: at 100 thin parts leak, and far more would cost the factor its digits
CLEARANCE = 10.0  # the least that the weakest mode must stand above the rounding of the normal equations
LIGHTER = 32.0  # by which balance rows give way if it does not
MARKED = 0.2  # of the largest residual of a patch, above which it is split
MOST_MARKED = 0.5  # of the patches, so that one rung costs no more than a few times the last; unless width has failed
SPREAD = 0.3  # of the patches; if more have large residuals, width pays better than splitting
FEW_MARKED = 0.04  # of the patches, that a judge splits even where they seem smooth
SMOOTH_SHARE = 0.8  # of the defect, in smooth patches, above which width pays better than splitting
SMOOTH_FALL = 0.33  # the most that is left of a smooth solution's residual once its patch is split or widened
SMOOTH_FALL_IN_SOLIDS = 0.5  # the same once it is widened in a solid, where that is by a single degree
LEAST_FALL = 0.02  # of the error from one rung to the next, that is counted on
LEAST_TAIL = 0.5  # of a function's last gap, that is taken as the error which is left, however fast the defect falls
JUDGING = 2.5  # times the tolerance: an expected error under which the next rung is made a judge
JUDGING_AT_EDGES = 1.5  # the same if edges run through patches: the error then falls slowly, and most of a gap is left
FAR_FROM_JUDGING = 10.0  # times the tolerance: a bound on the first error, above which a solid is split before widened
STALLED_RUNGS = 4  # that do not halve the gap, before patches give up
SINGULAR_PATCHES = 1e7  # an amplification that normal equations cannot tell from a null mode
PATCH_WORK = 2.5e7  # operations that take as long as the calls for one patch in a factor, however narrow it is
MEMORY_SHARE = 0.5  # of the machine's, for one factor
FIRST_DATA_WEIGHT = 0.1  # against the equations, which narrow networks do not yet satisfy well
WIDE_NOISE = 100.0  # the largest noise over the least, beyond which one size for a function loses the small data
HARMLESS_PULL = 1e-5  # the squared weight to which data drop at once if they cause the defect; less blurs a weak mode
LEAST_DATA_WEIGHT = 1e-5  # its square must stay above the rounding of the normal equations

# Newton's method on patches, and continuation

TAME = 0.75  # the share that the second step may be of the first, for that to be taken
AIMED_CONTRACTION = 0.45  # the share for which the next increment of the load is chosen
CHORD_RATE = 0.4  # while steps shrink faster, another under the same factor is cheaper than a new factor
MOST_CHORDS = 8
MOST_FACTORS = 6  # on one tiling; a finer one may be what Newton's method lacks
KINKED_FACTORS = {False: 30, True: 10}  # the same with smoothings, whose kinks move a little with each; by several axes
LEAST_SHARE = 0.1  # of a Newton step
MOST_CUTS = 16  # of an increment of the load
LEAST_INCREMENT = 3e-3  # of the load so far; a path that needs smaller ones is at a fold or a kink
PATH_DEFECT = 3e-3  # above which a step of the load is checked on finer patches
PATH_MARKED = 0.12  # of the patches, that such a check splits
PATH_JUMP = 0.04  # a change on those that shows the step to be unresolved
MOST_REDONE = 3  # times that one step is taken again

# Modes

GUARDS = 3  # the least number of modes that are sought beyond those asked for, to show that none is skipped
NEAR_THE_LAST = 0.95  # of the last one's factor under the operator: a guard with a larger one may be its copy
GUARD_ERROR = 3e-3  # to which any other is iterated
ITERATED = 0.01  # of `tol`, that the iteration leaves in a mode
ITERATION_ERRORS = (1e-12, 1e-6)  # but no less and no more
NEARER = 8.0  # the most by which one step brings a shift nearer to the lowest eigenvalue
MOST_SHIFTS = 40
MOST_SEARCHES = 14  # times that patches are halved where a mode could hide
MULTIPLE = 0.1  # of `tol`: eigenvalues that are further apart never count as one
MOST_COPIES = 24  # of the last eigenvalue, beyond the modes that are asked for
LEAST_MODE_SIZE = 0.1  # of the size at which a function would count as much as the others in the equations

# A fit to many experiments

FIT_ACCURACY = 0.01  # of `tol`: the step at which unknowns and equations count as solved, and add little error
FIRST_FIT_DAMPING = 0.1  # under which a first step changes each unknown by about its own size, at most
LATER_FIT_DAMPING = 1e-8  # after refining, when the best fit is near
FIT_DAMPING_FALL, FIT_DAMPING_RISE = 10.0, 4.0
MOST_FIT_STEPS = 100  # enough to cross twenty decades, and then to follow a curved valley
MOST_FIT_ROUNDS = 8  # of judging and refining
HORIZONS = (0.125, 0.25, 0.5, 1.0)  # shares of the data; each fit predicts as far again without slipping a period
OWN_SHARES = (1.0, 0.25, 0.0)  # of its own step, that an experiment tries in turn
TOWARD_BOUND = 0.9  # of the way, in one step
FIT_SPLITS = 2  # at most, in one step, so that a wild trial does not leave many patches behind
FIT_ROUGHER = 1.5  # by which a step may raise an error that is large already, before patches are split
STILL_JUDGED = 0.05  # a change in the unknowns that leaves the error of the patches about as it was
COLLINEAR = 1e6  # by which the other unknowns may widen one's error, before its slopes are too rough to tell
TIME_SHARES = 4.0  # times its even share of the time that is left, that an experiment may take if it is solved alone

# Unknown laws

FIRST_LAW_SMOOTHING = 3e-3  # of the data's spread, for a change of its own size in a law's longest cosine
LAW_FALL = 300.0  # the most by which one pass lowers it, so that the next starts near its solution
SETTLED_LAW = 1.4  # a factor on it by which the fit moves far less than its standard error
UNDERSMOOTHED = 2.0  # by which it is under the likeliest for noisy data, whose bias a band would miss at a peak
LEAST_LAW_WEIGHT = 3e-2  # of the data in training; under lighter ones, what one network can follow would shape the law
MOST_LAW_PASSES = 10
LAW_BIAS = 20.0  # by which what smoothing does to exact data is under the tolerance; less of it only costs digits
RIVAL_MARGIN = 1.5  # on the gap to a smoothing of higher order, which has an error of its own
CLEARER = 10.0  # by which a pass is solved more closely if its own error could be taken for noise
LAW_DRIFT = 0.05  # of the visited values, by which their ends may move before the cosines are laid anew
LEAST_VISITED = 1e-6  # of the declared range: the narrowest interval that cosines are laid on
LAW_SLACK = 0.05  # of that range, by which noise may take a solution past it with only a remark; the cosines follow

# Windows of time


class Rungs(NamedTuple):
    """The errors that the marches allow each window, as shares of its own values."""

    nodes: int  # in each window; more take longer windows, but more steps
    first: float  # times `tol`
    fall: float  # from one march to the next, at least
    steepest: float  # and at most
    least: float  # below which rounding rules


# By the number of axes beside time. With none, a march costs little, and more digits little more.
WINDOWS = {0: Rungs(8, 0.1, 0.03, 1e-4, 1e-14)} | dict.fromkeys((1, 2, 3), Rungs(6, 3.0, 0.15, 1e-2, 1e-10))
CONFIRMING = 0.4  # the fall, with space, for a march that need only confirm a gap which is small already
LOOSEST = 3e-3  # beyond which a march may stray from the solution
AGREEMENT = 30.0  # by which two gaps must be under the tolerance to count without shrinking
LINE_MARGIN = 300.0  # by which the sines in time follow a straight line better than a window must
ORDER_MARGIN = 100.0  # the same in space, for each order of derivative beyond the second
FIRST_WINDOW = 1 / 16  # of the time
UNLIKE = 0.87  # the ratio of the widths of two windows whose errors differ clearly
AIMED_ERROR = 0.4  # of what is allowed, for which the next width is chosen
RESIZING = (0.2, 3.0)  # of the width, from one trial to the next
OVERSHOOT = 1.5  # of the width that growing modes allow, which is known only afterwards
AFTER_FAILURE = 0.3  # of the width, once training has failed
MOST_TRIALS = 60  # of one window
BESIDE = 2e-15  # of a time: the distance at which data are read on one side of a switch
SHORTEST = 1e-13  # of its time: a window whose nodes rounding still tells apart
BRIEF = 0.1  # of the time; sooner than this after a stop, a field is allowed more error
WAKING = 0.1  # of its size in a window, under which a function starts it from rest
FADED = 1e-25  # of its largest size, below which a function's digits are given up
FADING = 1e-2  # the same for the digits that more patches would give
LEVEL_ROUNDING = 1e-12  # of a field's mean, that its residuals keep however fine the patches are
ABOVE_NOISE = 3.0  # by which the error allowed in time exceeds that in space, which it cannot be told from
START_FIT = 5.0  # by which a start is fitted more closely than a window is trained, since its slopes are read too
AIMED_DEFECT = 0.4  # of what is allowed, that is left in the patches which are not split
FAR_BELOW = 0.03  # of the largest residual of a patch, under which it is not split yet
IDLE_DEFECT = 0.1  # of a patch's even share of what is allowed, under which it may be merged
MERGED_FIT = 0.01  # of what is allowed, by which a merged patch may miss
WORTH_MERGING = 0.85  # of the patches; a merger that leaves more does not pay for its new factor
STEP_SHARE = 0.03  # of what is allowed: the step at which a window counts as trained
LEAST_STEP = 1e-15
NOISY_STEP = 20.0  # times that, which is accepted if no new factor lowers it
ISOLATIONS = 3  # times at which a null mode is looked for, beside the start of each set of equations
EXTINCT = (1e-7, 1e-12)  # a window this share of the time so far, and the share of its peak that a function then keeps
CRAWL = (300, 1e-2)  # so many windows, and a share of the time that they should cover unless they train well
MOST_RECALLED = 4  # earlier windows that a delayed read of one window may span
CHAOTIC = 1e4  # the growth of the gap over time that is named as the cause of a failure


class Pace(NamedTuple):
    """A window gets so many `factors`. A new one pays once so many `steps` shrink by less than `fall` each."""

    factors: int
    steps: int
    fall: float
    rise: float  # by which a step may exceed the last and yet be progress, where a new factor costs little


PACES = {False: Pace(8, 1, 0.1, 3.0), True: Pace(3, 4, 0.7, 1.0)}  # by whether it has patches

# Descent on a cost. Lengths are relative to the functions' sizes, and costs to the cost's typical change.

DESCENT_PATCHES = 24  # enough to tell one minimum from another, and few enough for dense steps
MOST_DESCENT_COLUMNS = 2400  # beyond which hundreds of dense steps would take minutes
FIRST_PENALTY = 1e4  # on a typical miss of a constraint; under a lighter one a free time would shrink to nothing
HARDER = 4.0  # by which it rises while the constraints are missed
MOST_PENALTY = 1e7  # beyond which steps crawl along the constraints
MOST_PENALTIES = 9  # updates of the multipliers
STRAYED = 0.02  # a miss of the constraints from which a descent may not find back
DESCENT_MISS = 3e-4  # of the constraints, from which Newton's method takes over
DESCENT_GAIN = 1e-5  # of a step, under which the descent has settled
SOFTER = 0.003  # the penalty on an inequality, since each point that a step takes past one cuts it short
FEASIBLE = 1e-3  # a miss under which a descent has found a way to meet the constraints
MOST_STARTS, FEASIBLE_STARTS = 12, 4  # after a guess that has not: tried in all, and compared
FEASIBLE_STEPS = 12
FEASIBLE_DAMPING = 1e-3  # times the miss, for Newton's steps toward the constraints
LONGEST_STEP = 1.5  # of those
DESCENT_STEPS = 50  # between two updates
FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1.0, 1e-7, 1e12
FIRST_PRICE = 0.05  # of a control that enters linearly: its ramps are then wider than a patch
FIRST_EXCESS = 0.01  # over a pointwise bound, for the same

# Smoothings

OFF = 1e30  # a smoothing at which its penalty does nothing
SHARPER = 8.0  # by which they fall in one step
LEAST_SHARPER = 1.1  # a path that needs smaller steps has come to a fold
MOST_STATIONS = 30
SOFT_STATIONS = 4  # in which only prices fall, since arcs mostly show by then
AIMED_BIAS = 0.75  # of the tolerance; the rest is for the networks
LEAST_POWER = 0.2  # of the smoothings, with which an error falls; a bound on a third derivative's integral has 1/4
DOUBTFUL_POWER = 0.3  # under which a slow fall is more often the error of the patches
LONGER = 2.5  # by which a step may be longer if it is then the last, since that is cheaper than one more
LAST_STATION = 4.0  # by which the patches of the last may be rougher, since the ladder refines them
UNSEEN_EXCESS = 1e-2  # of the tolerance, times its typical size: an excess that is put down to the networks
PATH_ACCURACY = 0.1  # of the bias, to which Newton's method solves on the way
PATH_RESOLUTION = {
    False: 0.02,
    True: 0.25,
}  # of the bias, that the patches' error may be; by whether there are several axes
STAGE_ACCURACY = 0.3  # of the bias, to which one network is trained on the way
MOST_DRIFT = 2.0  # times the bias, by which finer patches may move a solution for that bias still to count
PATH_SPLITS = 10  # at most, in one step
RAMP = 0.25  # the power of the price; what shrinks faster off the bounds is a ramp, and no singular arc
REFIT = 1e-2  # by which the first patches of a set of arcs may miss the solution before
REGRET = 1e-6  # by which a gradient step may move a control whose arcs count as right
LASTING_REGRET = 1e-11  # the same, if finer patches do not change it
MOST_JUNCTIONS = 60  # beyond which a control chatters

# Sweeps through all windows at once

SWEPT = 4.0  # by which what further sweeps would change must be under the error that is allowed
NEXT_DEGREE = 0.1  # the error in time, as a share of the part of the highest degree
WIDENING = 5.0  # by which wider networks are counted on to lower either
MOST_NODES = 10  # in a window; with more, the sines in time need weights beyond use

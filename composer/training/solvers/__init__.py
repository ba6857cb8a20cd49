"""Stages that set one head's weights from the data, on the host, without gradients."""

from composer.training.solvers.base import Solver
from composer.training.solvers.ridge import RidgeSolver
from composer.training.solvers.statistics import StatisticsSolver
from composer.training.solvers.svm import SvmSolver

SOLVERS: dict[str, type[Solver]] = {"svm": SvmSolver, "ridge": RidgeSolver, "statistics": StatisticsSolver}

from .concepts.strategies.base import Step as Step
from .concepts.strategies.base import Strategy as Strategy
from .concepts.task_run import TaskRun as TaskRun
from .concepts.task_run import open_task_run as open_task_run
from .curriculum.planning import plan as plan
from .diagnostics import InputError as InputError
from .experiments.kinds import shortcuts as shortcuts
from .experiments.running import run_task as run_task
from .experiments.sweeps import Sweep as Sweep
from .induction.inducing import induce as induce
from .knowledge.base import KnowledgeBase as KnowledgeBase
from .knowledge.loading.assembly import load as load
from .knowledge.loading.assembly import parse as parse
from .logic.checking import check as check
from .logic.limits import Limits as Limits
from .logic.reasoner import Reasoner as Reasoner
from .report.document.page import write_report as write_report
from .rules.fitting import fit as fit
from .rules.model import Model as Model
from .rules.run import Run as Run
from .rules.run import open_run as open_run
from .rules.run import train as train
from .rules.scoring.folds import cross_validate as cross_validate
from .semantics.exact.circuit import Circuit as Circuit

__version__: str

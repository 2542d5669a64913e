from contreason.concepts.strategies.base import Step as Step
from contreason.concepts.strategies.base import Strategy as Strategy
from contreason.concepts.task_run import TaskRun as TaskRun
from contreason.concepts.task_run import open_task_run as open_task_run
from contreason.curriculum.planning import plan as plan
from contreason.diagnostics import InputError as InputError
from contreason.experiments.kinds import shortcuts as shortcuts
from contreason.experiments.running import run_task as run_task
from contreason.experiments.sweeps import Sweep as Sweep
from contreason.knowledge.base import KnowledgeBase as KnowledgeBase
from contreason.knowledge.loading.assembly import load as load
from contreason.knowledge.loading.assembly import parse as parse
from contreason.logic.checking import check as check
from contreason.logic.limits import Limits as Limits
from contreason.logic.reasoner import Reasoner as Reasoner
from contreason.report.page import write_report as write_report
from contreason.rules.model import Model as Model
from contreason.rules.run import Run as Run
from contreason.rules.run import open_run as open_run
from contreason.rules.run import train as train
from contreason.semantics.exact.circuit import Circuit as Circuit

__version__: str

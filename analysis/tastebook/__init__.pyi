# `make reference` writes this for type checkers and editors.
# isort: skip_file
from tastebook.chapters.data import plot_judgements as plot_judgements
from tastebook.chapters.diagnostics import plot_diagnostics as plot_diagnostics
from tastebook.chapters.gallery import gallery as gallery
from tastebook.chapters.generalisation import plot_generalisation as plot_generalisation
from tastebook.chapters.kshot import kshot_subgroups as kshot_subgroups
from tastebook.chapters.kshot import plot_kshot as plot_kshot
from tastebook.chapters.leaderboard import metrics as metrics
from tastebook.chapters.leaderboard import plot_checkpoints as plot_checkpoints
from tastebook.chapters.leaderboard import plot_metrics as plot_metrics
from tastebook.chapters.leaderboard import plot_spread as plot_spread
from tastebook.chapters.pairwise import plot_reliability as plot_reliability
from tastebook.chapters.personalisation import plot_personalisation as plot_personalisation
from tastebook.chapters.preferences import plot_preferences as plot_preferences
from tastebook.chapters.preferences import preferences as preferences
from tastebook.chapters.selection import plot_generators as plot_generators
from tastebook.chapters.selection import plot_selection as plot_selection
from tastebook.chapters.significance import comparisons as comparisons
from tastebook.chapters.significance import plan as plan
from tastebook.chapters.significance import plot_comparisons as plot_comparisons
from tastebook.chapters.significance import plot_plan as plot_plan
from tastebook.chapters.subgroups import plot_subgroups as plot_subgroups
from tastebook.chapters.subgroups import regression as regression
from tastebook.chapters.subgroups import subgroup_gains as subgroup_gains
from tastebook.chapters.subgroups import subgroup_tests as subgroup_tests
from tastebook.chapters.subgroups import subgroups as subgroups
from tastebook.core.columns import Value as Value
from tastebook.core.errors import InputError as InputError
from tastebook.core.metric import Metric as Metric
from tastebook.engine.scoring import Scorer as Scorer
from tastebook.engine.table_spec import table as table
from tastebook.predictors.clip import ClipScorer as ClipScorer
from tastebook.predictors.protocol import Predictor as Predictor
from tastebook.report.build import build as build
from tastebook.report.notebook import open_chapter as open_chapter
from tastebook.results.evaluation import evaluate as evaluate
from tastebook.results.evaluation import load as load
from tastebook.results.results import Results as Results
from tastebook.results.scores import score as score
from tastebook.results.scores import score_pairs as score_pairs
from tastebook.results.splits import split as split
from tastebook.results.view import View as View

__version__: str

# `make reference` writes this for type checkers and editors.
# isort: skip_file
from tastebook.core.columns import Value as Value
from tastebook.core.errors import InputError as InputError
from tastebook.core.metric import Metric as Metric
from tastebook.engine.declare import table as table
from tastebook.engine.scoring import Scorer as Scorer
from tastebook.predictors.clip import ClipScorer as ClipScorer
from tastebook.predictors.protocol import Predictor as Predictor
from tastebook.render.view import View as View
from tastebook.report.build import build as build
from tastebook.report.notebook import open_chapter as open_chapter
from tastebook.results.evaluation import evaluate as evaluate
from tastebook.results.evaluation import load as load
from tastebook.results.scores import score as score
from tastebook.results.scores import score_pairs as score_pairs
from tastebook.results.splits import split as split
from tastebook.results.tables import Results as Results
from tastebook.topics.checkpoints.plots import plot_checkpoints as plot_checkpoints
from tastebook.topics.data.plots import plot_judgements as plot_judgements
from tastebook.topics.diagnostics.plots import plot_diagnostics as plot_diagnostics
from tastebook.topics.gallery.choices import gallery as gallery
from tastebook.topics.generalisation.plots import plot_generalisation as plot_generalisation
from tastebook.topics.judges.plots import plot_reliability as plot_reliability
from tastebook.topics.kshot.choices import kshot_subgroups as kshot_subgroups
from tastebook.topics.kshot.plots import plot_kshot as plot_kshot
from tastebook.topics.leaderboard.choices import metrics as metrics
from tastebook.topics.leaderboard.plots import plot_metrics as plot_metrics
from tastebook.topics.leaderboard.plots import plot_spread as plot_spread
from tastebook.topics.personalisation.plots import plot_personalisation as plot_personalisation
from tastebook.topics.planning.choices import plan as plan
from tastebook.topics.planning.plots import plot_plan as plot_plan
from tastebook.topics.preferences.choices import preferences as preferences
from tastebook.topics.preferences.plots import plot_preferences as plot_preferences
from tastebook.topics.selection.plots import plot_generators as plot_generators
from tastebook.topics.selection.plots import plot_selection as plot_selection
from tastebook.topics.significance.choices import comparisons as comparisons
from tastebook.topics.significance.plots import plot_comparisons as plot_comparisons
from tastebook.topics.subgroups.choices import regression as regression
from tastebook.topics.subgroups.choices import subgroup_gains as subgroup_gains
from tastebook.topics.subgroups.choices import subgroup_tests as subgroup_tests
from tastebook.topics.subgroups.choices import subgroups as subgroups
from tastebook.topics.subgroups.plots import plot_subgroups as plot_subgroups

__version__: str

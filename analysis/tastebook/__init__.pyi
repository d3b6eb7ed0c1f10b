# What type checkers and editors see. __init__.py loads the same names on first use.
from tastebook.core.errors import InputError as InputError
from tastebook.predictors.clip import ClipScorer as ClipScorer
from tastebook.predictors.protocol import Predictor as Predictor
from tastebook.presentation.plots import plot_comparisons as plot_comparisons
from tastebook.presentation.plots import plot_diagnostics as plot_diagnostics
from tastebook.presentation.plots import plot_generalisation as plot_generalisation
from tastebook.presentation.plots import plot_judgements as plot_judgements
from tastebook.presentation.plots import plot_kshot as plot_kshot
from tastebook.presentation.plots import plot_metrics as plot_metrics
from tastebook.presentation.plots import plot_personalisation as plot_personalisation
from tastebook.presentation.plots import plot_preferences as plot_preferences
from tastebook.presentation.plots import plot_spread as plot_spread
from tastebook.presentation.plots import plot_subgroups as plot_subgroups
from tastebook.report.notebook import open_chapter as open_chapter
from tastebook.results.evaluation import evaluate as evaluate
from tastebook.results.evaluation import load as load
from tastebook.results.scores import score as score
from tastebook.results.scores import score_pairs as score_pairs
from tastebook.results.tables import Results as Results

__version__: str

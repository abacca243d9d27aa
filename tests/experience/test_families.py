import ConfigSpace as cs
import pytest
from ray import tune
from sklearn.datasets import load_breast_cancer

from ray_warmstart import Experience, Task, WarmStartSearch, search_space
from ray_warmstart.families import CLASSIFIERS, SPACES
from tests.experience.test_builtin import FAMILIES
from tests.support.driving import as_tune_passes, distinct, drive
from tests.support.spaces import contains

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def suggest(model, space, n=3, metric=None):
    return Experience.builtin().suggest(Task(model), space, n, metric=metric)


@pytest.mark.parametrize("model", [*FAMILIES, "catboost", "classifier", "regressor"])
def test_each_family_is_searched_inside_its_space(model):
    space = search_space(model)
    task = Task.from_data(*load_breast_cancer(return_X_y=True), model=model)
    searcher = WarmStartSearch(task=task, seed=0)
    searcher.set_search_properties("loss", "min", as_tune_passes(search_space(model)))
    configs = drive(searcher, lambda config: len(repr(config)), 4)
    assert distinct(configs)
    assert all(contains(space, config) for config in configs)


@pytest.mark.parametrize("model", FAMILIES)
def test_a_pipeline_prefix_changes_only_the_names(model):
    prefixed = {f"clf__{name}": domain for name, domain in search_space(model).items()}
    plain = suggest(model, search_space(model), 2)
    assert [[*c.values()] for c in suggest(model, prefixed, 2)] == [[*c.values()] for c in plain]


@pytest.mark.parametrize("model", SPACES)
def test_a_space_includes_the_librarys_defaults(model):
    space, defaults = search_space(model), SPACES[model].vocabulary.defaults
    searched = {name: domain for name, domain in space.items() if hasattr(domain, "sample")}
    assert all(domain.is_valid(defaults[name]) for name, domain in searched.items())


def test_words_stand_for_numbers():
    [forest] = suggest("random_forest", {"max_depth": tune.choice([1, None, 2])}, 1, "accuracy")
    [svm] = suggest("svm", {"gamma": tune.choice([100, "scale", 1e-7])}, 1)
    assert (forest, svm) == ({"max_depth": None}, {"gamma": "scale"})


@pytest.mark.parametrize("family", ["mlp", "svm"])
def test_results_move_the_classifier_to_the_family_that_works(family):
    """Every model has its turn first."""
    searcher = WarmStartSearch(
        search_space("classifier"), "loss", "min", task=Task("classifier"), seed=0
    )
    configs = drive(searcher, lambda config: config["classifier"]["model"] != family, 12)
    models = [config["classifier"]["model"] for config in configs]
    assert len(set(models)) == len(CLASSIFIERS)
    assert models[-4:].count(family) >= 3


def test_a_users_own_choice_among_classifiers_is_recognised():
    forest = {"name": "RandomForestClassifier", "min_samples_leaf": tune.lograndint(1, 500)}
    options = [{"name": "SVC", "clf__gamma": tune.loguniform(1e-9, 1e3)}, forest]
    nested = [c["clf"] for c in suggest("classifier", {"clf": tune.choice(options)}, 2)]
    space = cs.ConfigurationSpace({"clf": ["svc", "rf"]})
    space.add(
        cs.Float("svc:gamma", (1e-9, 1e3), log=True), cs.Integer("min_samples_leaf", (1, 500))
    )
    space.add(cs.EqualsCondition(space["svc:gamma"], space["clf"], "svc"))
    space.add(cs.EqualsCondition(space["min_samples_leaf"], space["clf"], "rf"))
    for (first, second), key in (
        (nested, "clf__gamma"),
        (suggest("classifier", space, 2), "svc:gamma"),
    ):
        assert 1e-3 < (first | second)[key] < 1
        assert (first | second)["min_samples_leaf"] < 20


def test_a_classifier_space_with_no_choice_of_model_starts_cold():
    with pytest.warns(UserWarning, match="a choice among models"):
        assert len(suggest("classifier", search_space("svm"))) == 3

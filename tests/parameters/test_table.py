"""A parameter's one declaration reaches the constructor, the check, the flags and the docs."""

import doctest
import inspect
import runpy
from pathlib import Path

import pytest

import thalweg
from thalweg._cli import main
from thalweg._cli.training.parameters import parameter_flags
from thalweg._parameters.table import DECLARED
from thalweg._training.config.options import check_options


@pytest.mark.parametrize("estimator", [thalweg.Classifier, thalweg.Regressor])
def test_an_estimator_takes_and_describes_every_parameter_and_its_example_runs(estimator):
    defaults = {name: own.default for name, own in inspect.signature(estimator).parameters.items()}
    assert defaults == estimator().get_params() == {name: own.default for name, own in DECLARED.items()}
    described = " ".join(estimator.__doc__.split())
    assert not [
        name for name, own in DECLARED.items() if f" {name} : " not in described or own.help not in described
    ]
    example = doctest.DocTestParser().get_doctest(estimator.__doc__, {}, estimator.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert failed == 0 < attempted


def test_the_help_of_train_has_every_flag(capsys):
    main(["train", "--help"])
    shown = capsys.readouterr().out
    assert not [name for name in DECLARED if f"--{name.replace('_', '-')}" not in shown]


def test_the_page_of_parameters_is_current():
    writer = runpy.run_path(Path(__file__).parents[2] / "docs/parameters.py")
    assert writer["PAGE"].read_text("utf-8") == writer["page"](), "Run: python docs/parameters.py"


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("hidden", "[128, 64]", (128, 64)),
        ("hidden", "0", ()),
        ("batch_size", "FULL", "full"),
        ("optimizer", "Adam", "adam"),
        ("embedding_prompt", "Query: ", "Query: "),
        ("costs", ["Yes=5", "a, b=c=1"], {"Yes": 5, "a, b=c": 1}),
        ("class_weight", ["balanced"], "balanced"),
        ("roles", ["zip=Category"], {"zip": "category"}),
        ("shuffle", False, False),
    ],
)
def test_a_flag_gives_the_value_that_python_would(name, typed, value):
    assert parameter_flags(**{name: typed}) == {"random_state": 0, name: value}


def test_a_misspelled_parameter_is_named():
    with pytest.raises(ValueError, match=r"no parameter 'epoch'\. Did you mean epochs"):
        check_options({"epoch": 3})

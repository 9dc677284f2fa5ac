"""What the caller asked for, checked. `None` stands for "auto"."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from numbers import Integral
from typing import Any, Literal

import numpy as np

from thalweg._compiled.threads import thread_count
from thalweg._errors import InputError
from thalweg._features.pretrained import Pretrained, located
from thalweg._features.sentences.transformer import Transformer
from thalweg._maths.custom import named
from thalweg._maths.table import CUSTOM, Custom, refuse_absent
from thalweg._messages import Either, Parameter
from thalweg._model.parameters import storable
from thalweg._model.summary import StoredParameter
from thalweg._parameters.kinds import ENCODER, is_count, is_word
from thalweg._parameters.table import DECLARED, Parameters
from thalweg._training.config.shrinkage import Shrinkage

MAX_FOLDS = 100
MAX_PARAMETERS = 500_000_000


@dataclass(kw_only=True)
class Options(Parameters[None]):
    """The parameters in their plain forms. `random_state` and `n_jobs` have become `seed` and `threads`."""

    hidden: tuple[int, ...] | None
    activation: str | None
    loss: str | None
    optimizer: str | None
    max_size: int | None
    embedding: str | None
    teacher: str | None
    descriptions: Any  # a mapping, once any file of them has been read
    seed: int
    threads: int
    parameters: dict[str, StoredParameter] = field(default_factory=dict)  # as they were given, for the file
    group: str | None = None  # the name of the column of groups, for the file; and so for the next two
    time: str | Literal[False] | None = None  # False holds out rows at random, even if they are in date order
    weight: str | None = None
    folds: int | None = None  # to cross-validate over
    shrinkage: Shrinkage | None = None  # while `max_size` is being met
    tuning: bool = False  # whether the sentence encoder is tuned, which rules out folds
    pretrained: Pretrained | None = None  # that `embedding` names, if a cluster's client has fetched it
    original: Transformer | None = None  # its float32 weights, likewise, for tuning
    for_report: bool = False  # whether to keep the held-out rows, and measure what only a report shows

    @property
    def textbook(self) -> bool:
        return self.recipe == "textbook"

    @property
    def custom(self) -> list[str]:
        """The parameters that are the caller's own functions, which only the reference engine can call."""
        return [name for name, value in vars(self).items() if isinstance(value, Custom)]


def check_options(parameters: Mapping[str, Any]) -> Options:
    """Options from an estimator's parameters, or an error that names the first nonsensical one."""
    if unknown := sorted(parameters.keys() - DECLARED.keys()):
        guess = "".join(f" Did you mean {name}?" for name in get_close_matches(unknown[0], DECLARED, 1))
        raise InputError(f"There is no parameter {unknown[0]!r}.{guess}")
    # With no step at all, the textbook's model shows its starting weights.
    no_steps = (
        is_word(parameters.get("recipe"), "textbook")
        and type(parameters.get("epochs")) is int
        and not parameters["epochs"]
    )
    checked: dict[str, Any] = {
        name: 0 if no_steps and name == "epochs" else _checked(name, parameters.get(name, "auto"))
        for name in DECLARED
    }
    run: dict[str, Any] = {"seed": _seed(checked["random_state"]), "threads": thread_count(checked["n_jobs"])}
    checked |= dict.fromkeys(("random_state", "n_jobs", "verbose")) | run
    own = {name: value for name, value in checked.items() if isinstance(value, Custom)}
    options = Options(**checked, parameters=storable({**parameters, **own}))
    if options.effort and options.textbook:
        cause = " mixes many networks, and the textbook's recipe runs just one. Leave one of the two out."
        raise InputError(Parameter("effort", "thorough"), cause)
    if options.custom and (options.engine == "fused" or options.device == "cuda"):
        setting = Parameter("device", "cuda") if options.device == "cuda" else Parameter("engine", "fused")
        cause = f" cannot call your own {options.custom[0]}, which runs in NumPy. Leave it on auto."
        raise InputError(setting, cause)
    if options.device == "cuda" and options.engine == "fused":
        raise InputError('The fused engine runs on the CPU alone. With device="cuda", leave engine on auto.')
    if options.device == "cuda":
        from thalweg._engines.tensors import gpu

        gpu()
    return options


def _checked(name: str, value: Any) -> Any:
    kind, default = DECLARED[name].kind, DECLARED[name].default
    if is_word(value, "auto") or (value is None and default is None):
        return None if default == "auto" else default
    if name in ("loss", "optimizer") and is_word(value, CUSTOM):  # as a loaded model has them
        refuse_absent()
    try:
        checked = kind.check(value)
    except ValueError:
        otherwise = Either(', or leave it on "auto"' * (default == "auto"), ", or leave the flag out")
        cause = f" cannot be {value!r:.80}. Give "
        raise InputError(Parameter(name), cause, kind.wanted, otherwise, ".") from None
    return located(checked) if kind is ENCODER and checked else named(checked)


def checked_folds(folds: Any) -> int:
    if not (is_count(folds) and 2 <= folds <= MAX_FOLDS):
        cause = f" cannot be {folds!r:.80}. Give a whole number from 2 to {MAX_FOLDS}."
        raise InputError(Parameter("folds"), cause)
    return int(folds)


def _seed(random_state: Any) -> int:
    """As scikit-learn reads `random_state`."""
    if random_state is None or random_state is np.random:
        return int(np.random.randint(2**30))
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        random_state = np.random.RandomState(int(random_state))
    if not isinstance(random_state, np.random.RandomState):
        raise InputError(f"The seed cannot be {random_state!r}. Give a whole number from 0 to 2³² − 1.")
    return int(random_state.randint(2**30))

"""Settling the loss and the output's activation, from the task and from what the caller asked for."""

from thalweg._errors import InputError
from thalweg._maths.losses import LOSSES, Objective
from thalweg._messages import Either, Parameter
from thalweg._targets.labels import Labels
from thalweg._training.config.options import Options

_TASKS = {
    "binary": "two classes have",
    "multiclass": "several classes have",
    "multilabel": "several labels a row have",
}


def choose_objective(options: Options, labels: Labels) -> Objective:
    usual = labels.usual_objective
    loss = options.loss or usual.loss
    allowed, owner = LOSSES[loss].output_activations, f"the {loss} loss takes"
    if labels.task != "regression":
        if not Objective(loss, usual.output_activation).suits_classes:
            raise InputError(
                Parameter("loss", loss), " is for numbers, but the target has classes. Choose cross_entropy "
                "or squared_error or, to predict a number, use ",
                Either("Regressor", "--task regression"), ".",
            )  # fmt: skip
        allowed, owner = (
            (usual.output_activation,),
            f"the probabilities of {_TASKS[labels.task]} to come from",
        )
    activation = options.output_activation or allowed[0]
    setting = Parameter("output_activation", activation)
    if activation not in allowed:
        cause = f" makes no sense here: {owner} {' or '.join(allowed)}. Leave it out."
        raise InputError(setting, cause)
    if activation == "softmax" and labels.outputs == 1:
        raise InputError(setting, " would always give 1, since there is one output. Choose sigmoid.")
    return Objective(loss, activation, options.quantile)

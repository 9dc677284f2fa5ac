"""The estimators' parameters as flags."""

import inspect
from contextlib import suppress
from typing import Annotated, Any

from thalweg._cli.flags import option
from thalweg._messages import Either
from thalweg._parameters import kinds
from thalweg._parameters.table import DECLARED, Declaration


def parameter_flags(**flags: Any) -> dict[str, Any]:
    """The parameters that were set, by the estimators' names for them."""
    from thalweg._training.config.options import check_options

    given = {name: value for name, value in flags.items() if value not in (None, "auto", ["auto"])}
    parameters = {"random_state": 0} | {
        name: _read(DECLARED[name].kind, value) for name, value in given.items()
    }
    check_options(parameters)  # before any file is read
    return parameters


def _read(kind: kinds.Kind, given: Any) -> Any:
    """A text that cannot be read stays as it is, for the check to refuse."""
    text = ",".join(given) if kind.repeatable else given
    with suppress(ValueError):
        return text if kind is kinds.SWITCH else kind.parse(text)
    return text


def _flag(name: str, declared: Declaration) -> inspect.Parameter:
    kind, text, names = declared.kind, declared.help, [f"--{name.replace('_', '-')}"]
    if kind is kinds.SWITCH:
        names = [f"{names[0]}/--no-{names[0][2:]}"]
    elif name == "random_state":
        names.insert(0, "--seed")
    elif kind is kinds.WIDTHS or (kind.metavar == "NAME" and kind is not kinds.ENCODER):
        text += f" Give {kind.wanted.command if isinstance(kind.wanted, Either) else kind.wanted}."
    held = bool if kind is kinds.SWITCH else list[str] if kind.repeatable else str
    annotation = Annotated[held | None, option(declared.group, kind.metavar, text, *names)]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


parameter_flags.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [_flag(name, declared) for name, declared in DECLARED.items() if declared.group]
)
Parameters = Annotated[dict[str, Any], parameter_flags]

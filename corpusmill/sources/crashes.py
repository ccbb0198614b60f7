"""Names what was being read when a library's native code crashes, after which no Python can run."""

import faulthandler
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def labelled(label: str, function: Function) -> Function:
    """A copy of the function, renamed so that a crash report shows `label`."""
    if not faulthandler.is_enabled():
        faulthandler.enable(2, all_threads=False)
    code = function.__code__.replace(co_name=label)
    return cast(Function, FunctionType(code, function.__globals__, label, function.__defaults__, function.__closure__))

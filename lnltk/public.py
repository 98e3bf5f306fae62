"""What every public function does around its own work."""

import difflib
import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_args, is_typeddict

from lnltk.errors import UnknownKeywordError
from lnltk.files import derived_from
from lnltk.interpreter import collecting_seldom, with_stack_room

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def public(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Explain a misspelt keyword, and keep what is written as private as the files that are read.

    The keywords behind `**options: Unpack[...]` are also listed in the function's signature, so
    that `help` shows them and a notebook completes them.
    """
    signature = _spelt_out(inspect.signature(function))
    takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())

    @wraps(function)
    @with_stack_room
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        if not takes_any:
            check_keywords(function.__name__, keywords, signature.parameters)
        with derived_from(), collecting_seldom():
            return function(*arguments, **keywords)

    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def check_keywords(function: str, given: Collection[str], known: Collection[str]) -> None:
    """Refuse the first keyword that is not known, and name the nearest one that is."""
    for keyword in given:
        if keyword not in known:
            advice = _advice(keyword, known)
            raise UnknownKeywordError(f"{function}() has no keyword {keyword!r}. {advice}")


def _advice(keyword: str, known: Collection[str]) -> str:
    from lnltk.settings import Settings  # imports pydantic

    if "settings" in known and keyword in Settings.model_fields:
        return f"It is a setting, so write settings={{{keyword!r}: ...}}."
    if nearest := difflib.get_close_matches(keyword, known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"It takes: {', '.join(known)}."


def _spelt_out(signature: inspect.Signature) -> inspect.Signature:
    parameters = list(signature.parameters.values())
    last = parameters[-1]
    keywords: Any = next(iter(get_args(last.annotation)), None)
    if last.kind is not last.VAR_KEYWORD or not is_typeddict(keywords):
        return signature
    hints = {name: get_args(hint)[0] for name, hint in keywords.__annotations__.items()}
    added = [
        inspect.Parameter(
            name, last.KEYWORD_ONLY, default=False if hint is bool else None, annotation=hint
        )
        for name, hint in hints.items()
    ]
    return signature.replace(parameters=parameters[:-1] + added)

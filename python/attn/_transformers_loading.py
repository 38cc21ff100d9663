"""Prepares a model whose code knows only the implementations that Transformers ships."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from transformers import PreTrainedModel, logging

from attn import _transformers_code as code
from attn._core import Error

NAME = "attn"
# These give their text encoder a boolean mask. "eager" adds it to the scores as 0 and 1, whereas
# "sdpa" masks by it, so whichever attn did would surprise someone.
_AMBIGUOUS = ("grounding-dino", "mm-grounding-dino")
logger = logging.get_logger("transformers.attn")


def install() -> None:
    """Transformers has no hook for a model that takes up an implementation, so wrap its methods."""
    _follow("get_correct_attn_implementation", _extend_tables)
    _follow("post_init", _review)
    _follow("set_attn_implementation", _review)


def _follow(name: str, hook: Callable[[Any, Any], None]) -> None:
    method = getattr(PreTrainedModel, name)

    @functools.wraps(method)
    def followed(model: Any, *args: Any, **kwargs: Any) -> Any:
        result = method(model, *args, **kwargs)
        hook(model, result)
        return result

    setattr(PreTrainedModel, name, followed)


def _extend_tables(model: Any, implementation: str) -> None:
    """Some models look up a layer's class by the implementation. Eager's takes attn's masks."""
    if implementation != NAME:
        return
    for base in type(model).__mro__:
        for table in list(_find_namespace(base).values()):
            if type(table) is dict and code.find_layer_classes({"": table.get("eager")}):
                table.setdefault(NAME, table["eager"])


def _review(model: Any, _: None) -> None:
    layers = [x for x in model.modules() if _uses_attn(getattr(x, "config", None))]
    if layers and model.config.model_type in _AMBIGUOUS:
        raise Error(
            f"{type(model).__name__} gives its text encoder a boolean mask, which means one thing "
            'to "eager" and another to "sdpa"; load it without attn_implementation="attn"'
        )
    for layer in layers:
        if _lists_implementations(type(layer)) and _uses_attn(layer.config):
            layer.config._attn_implementation_internal = "eager"
            warn(f'{type(layer).__name__} has no code for "{NAME}", so its model uses "eager"')
    if _uses_attn(model.config):
        classes = {type(x) for x in model.modules() if "Attention" in type(x).__name__}
        if classes and not any(code.mentions(x, "ALL_ATTENTION_FUNCTIONS") for x in classes):
            warn(f'{type(model).__name__} computes attention itself, just as under "eager"')


def warn(message: str) -> None:
    logger.warning_once(f"{message}. The results are right, but attn does not speed that up.")


def _uses_attn(config: Any) -> bool:
    return getattr(config, "_attn_implementation", None) == NAME


def _lists_implementations(layer: type) -> bool:
    """Whether it has a test like `in ("eager", "sdpa")`, and so leaves work to all others."""
    lists = [x for x in code.find_constants_near_name(layer) if isinstance(x, tuple | frozenset)]
    return any("eager" in each and NAME not in each for each in lists)


@functools.cache
def find_keywords_in_doubt(layer: type[torch.nn.Module]) -> tuple[str, ...]:
    """The keywords that a layer passes, if its file takes another path for "eager".

    That the eager function ignores such an argument proves nothing, for on that path the model may
    have done the argument's work beforehand.
    """
    classes = [layer, *code.find_layer_classes(_find_namespace(layer))]
    tested = [x for each in classes for x in code.find_constants_near_name(each)]
    if not any(x == "eager" or (isinstance(x, tuple | frozenset) and "eager" in x) for x in tested):
        return ()
    constants = [x for method in code.find_methods(layer) for x in method.__code__.co_consts]
    flat = [y for x in constants for y in (x if isinstance(x, tuple) else [x])]
    return tuple({x for x in flat if isinstance(x, str) and x.isidentifier()})


def _find_namespace(layer: type) -> dict[str, Any]:
    return getattr(sys.modules.get(layer.__module__), "__dict__", {})

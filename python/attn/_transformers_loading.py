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
# Model types whose "eager" is at fault. To match it would be wrong, and not to would be a surprise.
_EAGER_FAULTS = {
    "grounding-dino": "adds its text encoder's boolean mask to the scores",
    "mm-grounding-dino": "adds its text encoder's boolean mask to the scores",
    "moshi_depth": "sees the future unless it is given a mask",
    "nemotron_asr_streaming_encoder": "inverts its mask",
}
logger = logging.get_logger("transformers.attn")


def install() -> None:
    """Transformers has no hook for a model that takes up an implementation, so wrap its methods."""
    _follow("get_correct_attn_implementation", _prepare)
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


def _prepare(model: Any, implementation: str) -> None:
    """Runs before a model's layers are made, and before it changes its implementation."""
    if implementation != NAME:
        return
    _refuse_faulty(model)
    # Some models look up a layer's class by the implementation. Eager's takes attn's masks.
    for base in type(model).__mro__:
        for table in list(_find_namespace(base).values()):
            if type(table) is dict and _is_layer_class(table.get("eager")):
                table.setdefault(NAME, table["eager"])


def _review(model: Any, _: None) -> None:
    """Runs once a model has its layers and its implementation."""
    for layer in model.modules():
        config = getattr(layer, "config", model.config)
        if _uses_attn(config):
            _refuse_faulty(model)
            if _lists_implementations(type(layer)):
                config._attn_implementation_internal = "eager"
                warn(f'{type(layer).__name__} has no code for "{NAME}", so its model uses "eager"')
    if _uses_attn(model.config):
        classes = {type(layer) for layer in model.modules()}
        attends = any("Attention" in each.__name__ for each in classes)
        if attends and not any(code.mentions(each, "ALL_ATTENTION_FUNCTIONS") for each in classes):
            warn(f'{type(model).__name__} computes attention itself, just as under "eager"')


def _refuse_faulty(model: Any) -> None:
    if fault := _EAGER_FAULTS.get(model.config.model_type):
        raise Error(
            f'attn gives the results of "eager", under which {model.config.model_type} {fault}; '
            'load it without attn_implementation="attn"'
        )


def warn(message: str) -> None:
    logger.warning_once(f"{message}. The results are right, but attn does not speed that up.")


def _uses_attn(config: Any) -> bool:
    return getattr(config, "_attn_implementation", None) == NAME


def _lists_implementations(layer: type) -> bool:
    """Whether it has a test like `in ("eager", "sdpa")`, and so leaves work to all others."""
    lists = [x for x in code.find_constants_near_name(layer) if isinstance(x, tuple | frozenset)]
    return any("eager" in each and NAME not in each for each in lists)


def find_keywords_in_doubt(layer: type) -> tuple[str, ...]:
    """The keywords that a layer passes, if its file takes another path for "eager".

    That the eager function ignores such an argument proves nothing, for on that path the model may
    have done the argument's work beforehand.
    """
    classes = [layer, *filter(_is_layer_class, _find_namespace(layer).values())]
    tested = [x for each in classes for x in code.find_constants_near_name(each)]
    if not any(x == "eager" or (isinstance(x, tuple | frozenset) and "eager" in x) for x in tested):
        return ()
    constants = [x for method in code.find_methods(layer) for x in method.__code__.co_consts]
    flat = [y for x in constants for y in (x if isinstance(x, tuple) else [x])]
    return tuple({x for x in flat if isinstance(x, str) and x.isidentifier()})


def _find_namespace(layer: type) -> dict[str, Any]:
    return getattr(sys.modules.get(layer.__module__), "__dict__", {})


def _is_layer_class(x: Any) -> bool:
    return isinstance(x, type) and issubclass(x, torch.nn.Module)

"""Runs one model type under "attn" and under "eager", with the same weights and inputs."""

# A model may fail in any way, and the report says how.
# ruff: noqa: BLE001

import contextlib
import copy
import functools
import importlib.util
import inspect
import traceback
from collections.abc import Mapping
from pathlib import Path
from unittest import mock

import torch
import transformers
from transformers import CONFIG_MAPPING, PreTrainedModel
from transformers.models.auto import modeling_auto

import attn.transformers
from attn import _transformers_loading as loading
from attn._transformers_code import mentions
from attn._transformers_mask import LazyMask
from model_sweep import configs, inputs
from model_sweep.exceptions import CLASSES

# Relative to each result's size. Whole models round more than one layer; a wrong mask gives 1e-1.
TOLERANCE, GRADIENT_TOLERANCE = 2e-4, 2e-3
MOST_PARAMETERS = 60_000_000
HEADS = ("SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ", "IMAGE_TEXT_TO_TEXT", "CAUSAL_LM")


def check(model_type):
    """A report: the `verdict`, `why`, the scenarios `compared`, and what eager could not run."""
    report = {"compared": [], "not_run": {}, "faults": [], "noisy": [], "unreached": []}
    report |= {"kernel_calls": 0, "eager_calls": 0, "masks_written": 0, "inside": []}
    classes = find_classes(model_type)
    if not classes:
        return report | {"verdict": "no model", "why": "it configures part of another type"}
    model, given, why = _prepare(model_type, classes)
    if model is None:
        return report | {"verdict": "not run", "why": why}
    try:
        _compare_all(model, given, report, "")
        if vars(model.config).get("is_decoder") is False:
            _compare_as_decoder(model_type, model.first_config, report)
    except Refusal as refusal:
        return report | {"verdict": "refused", "why": str(refusal)}
    if report["faults"]:
        return report | {"verdict": "FAILS", "why": "; ".join(report["faults"])}
    if not report["compared"]:
        return report | {"verdict": "not run", "why": why}
    return report | {"verdict": "matches" if given else "parts match", "why": why}


class Refusal(Exception):
    """A model says, as it loads, that it cannot use attn."""


def find_classes(model_type):
    """A model that generates if there is one, and then the bare model."""
    config = CONFIG_MAPPING[model_type]
    # An encoder such as BERT is first run as one.
    heads = HEADS[:-1] if getattr(config, "is_decoder", None) is False else HEADS
    tables = [getattr(modeling_auto, f"MODEL_FOR_{head}_MAPPING_NAMES") for head in heads]
    names = [
        table.get(model_type) for table in (CLASSES, *tables, modeling_auto.MODEL_MAPPING_NAMES)
    ]
    names = [name if isinstance(name, str) else name[0] for name in names if name]
    found = [getattr(transformers, x) for x in dict.fromkeys(names) if hasattr(transformers, x)]
    module = config.__module__.replace("configuration_", "modeling_")
    if not found and importlib.util.find_spec(module):
        for name, x in vars(importlib.import_module(module)).items():
            own = inspect.isclass(x) and getattr(x, "config_class", None) is config
            if own and "PreTrained" not in name:
                found.append(x)
    return found[:1] if model_type in CLASSES else found[:3]


def _prepare(model_type, classes):
    """A model and its inputs, or else a model without any, or neither, and a remark."""
    built, errors = None, []
    for make_config in configs.candidates(model_type):
        for kind in classes:
            try:
                model = build(kind, make_config())
                built = built or model
                return model, find_inputs(model), kind.__name__
            except Exception as error:
                errors.append(describe(error))
    return built, None, " | ".join(dict.fromkeys(errors))


def _compare_all(model, given, report, prefix):
    try:
        twin = make_twin(model)
    except (attn.Error, ValueError) as error:
        raise Refusal(error) from error
    except Exception as error:
        report["faults"].append(f"loading: {describe(error)}")
        return
    with _watch(twin, report) as unreached:
        if given:
            compare(model, twin, given, report, prefix)
        # Towers that those inputs did not reach are run by themselves.
        for name, part in model.named_modules():
            if name and isinstance(part, PreTrainedModel):
                other = twin.get_submodule(name)
                wanted = unreached & {*other.modules()} or not (given or "." in name)
                if wanted and (its_own := _try(find_inputs, part)):
                    compare(part, other, its_own, report, f"{name}: ")
    report["unreached"] += sorted({type(layer).__name__ for layer in unreached})


def _compare_as_decoder(model_type, config, report):
    name = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(model_type)
    if name:
        config = copy.deepcopy(config)
        config.is_decoder = config.add_cross_attention = True
        try:
            model = build(getattr(transformers, name), config)
            given = find_inputs(model)
        except Exception as error:
            report["not_run"]["as a decoder: forward"] = describe(error)
        else:
            _compare_all(model, given, report, "as a decoder: ")


def build(kind, config):
    """On "eager", with weights large enough that each token and each branch matters."""
    torch.manual_seed(0)
    with _limit_size():
        model = _construct(kind, config, "eager")
    with torch.no_grad():
        for x in model.parameters():
            if x.is_floating_point() and x.ndim > 1 and x.numel():
                x.normal_(0, max(x.numel() // x.shape[0], configs.HEAD) ** -0.5)
            elif x.is_floating_point():
                x.add_(torch.randn_like(x), alpha=0.2)
    model.first_config = config
    return model


def make_twin(model):
    twin = _construct(type(model), model.first_config, "attn")
    twin.load_state_dict(model.state_dict())
    for ours, theirs in zip(twin.buffers(), model.buffers(), strict=True):
        ours.data = theirs.clone()
    return twin


def _construct(kind, config, implementation):
    torch.manual_seed(0)
    options = {"attn_implementation": implementation, "dtype": torch.float32}
    return kind._from_config(copy.deepcopy(config), **options).eval()


@contextlib.contextmanager
def _limit_size():
    sizes = {}

    def count(module, name, x):
        sizes[id(x)] = 0 if x is None else x.numel()
        if sum(sizes.values()) > MOST_PARAMETERS:
            raise MemoryError(f"too large at {type(module).__name__}.{name} {list(x.shape)}")

    with torch.nn.modules.module.register_module_parameter_registration_hook(count):
        yield


@torch.no_grad()
def find_inputs(model):
    torch.manual_seed(1)
    errors = []
    for make in inputs.candidates(model):
        try:
            given = make()
            if not all(x.isfinite().any() for x in forward(model, given)):
                raise ValueError("the results are not finite")
            return given
        except Exception as error:
            errors.append(describe(error))
    raise LookupError(" | ".join(list(dict.fromkeys(errors))[:3]) or "no inputs are known")


def _try(function, *args):
    with contextlib.suppress(Exception):
        return function(*args)


def describe(error):
    text = " ".join(str(error).split()).split("validator")[-1]
    if type(error) is LookupError:
        return text
    place = traceback.extract_tb(error.__traceback__)
    place = next((x for x in reversed(place) if "/models/" in x.filename), place[-1])
    return f"{type(error).__name__} at {Path(place.filename).stem}:{place.lineno}: {text[:160]}"


@contextlib.contextmanager
def _watch(model, report):
    """Counts how attention is done, and gives the layers that could call attn but have not run."""
    layers = {x for x in model.modules() if mentions(type(x), "ALL_ATTENTION_FUNCTIONS")}

    def noted(layer, forward, *args, **kwargs):
        layers.discard(layer)
        if isinstance(layer, PreTrainedModel) and layer.config.model_type not in report["inside"]:
            report["inside"].append(layer.config.model_type)
        return forward(*args, **kwargs)

    for layer in layers | {x for x in model.modules() if isinstance(x, PreTrainedModel)}:
        layer.forward = functools.wraps(layer.forward)(
            functools.partial(noted, layer, layer.forward)
        )
    attend, write_out = attn.transformers.attend, LazyMask.write_out

    def count(name, function):
        return lambda *args: report.update({name: report[name] + 1}) or function(*args)

    with (
        mock.patch.object(attn.transformers, "attend", count("kernel_calls", attend)),
        mock.patch.object(LazyMask, "write_out", count("masks_written", write_out)),
        mock.patch.object(loading, "warn", count("eager_calls", lambda message: None)),
    ):
        yield layers


def compare(model, twin, given, report, prefix):
    for name, run in scenarios(model, given):
        try:
            expected = _seeded(run, model)
        except Exception as error:
            report["not_run"][prefix + name] = describe(error)
            continue
        try:
            error = find_error(_seeded(run, twin), expected, "backward" in name)
            if not error <= (GRADIENT_TOLERANCE if "backward" in name else TOLERANCE):
                noise = find_error(_seeded(run, _nudge(model)), expected, "backward" in name)
                findings = report["noisy" if error <= min(4 * noise, 2e-2) else "faults"]
                findings.append(f"{prefix}{name}: off by {error:.1e}, rounding by {noise:.1e}")
        except Exception as error:
            report["faults"].append(f"{prefix}{name}: {describe(error)}")
        report["compared"].append(prefix + name)


def _nudge(model):
    """A copy whose weights differ in their last bit, to show how much the model magnifies that."""
    model = copy.deepcopy(model)
    for x in model.parameters():
        if x.is_floating_point():
            x.data = x.data * (1 + 2**-23 * torch.randn_like(x).sign())
    return model


def _seeded(run, model):
    torch.manual_seed(2)
    return run(model)


def scenarios(model, given):
    left, right = (inputs.pad(given, model, side) for side in ("left", "right"))
    plain = torch.no_grad()(forward)
    yield "forward", lambda m: plain(m, given)
    yield "backward", lambda m: backward(m, given)
    if left:
        yield "left padding", lambda m: plain(m, left)
        yield "right padding", lambda m: plain(m, right)
        yield "backward, left padding", lambda m: backward(m, left)
    if model.can_generate():
        for cache in ("dynamic", "static"):
            options = {"cache_implementation": "static"} if cache == "static" else {}
            yield f"{cache} cache", lambda m, x=options: generate(m, given, **x)
            if left:
                yield f"{cache} cache, left padding", lambda m, x=options: generate(m, left, **x)
        if "input_ids" in given:
            # The prompt repeats itself, so several tokens are tried in one step.
            prompt = {"input_ids": inputs.tokens(1, 7).repeat(1, 2)}
            yield "prompt lookup", lambda m: generate(m, prompt, prompt_lookup_num_tokens=3)


def forward(model, given):
    results = list(_find_floats(model(**copy.deepcopy(given))))
    if not results:
        raise ValueError("the model gives no floats")
    return results


def backward(model, given):
    results = [x[x.abs() < 1e30] for x in forward(model, given) if x.requires_grad]
    loss = sum((x * torch.randn_like(x)).sum() for x in results)
    weights = [x for x in model.parameters() if x.requires_grad]
    return [x for x in torch.autograd.grad(loss, weights, allow_unused=True) if x is not None]


def generate(model, given, **options):
    given = {name: x for name, x in given.items() if not name.startswith(("decoder_", "encoder_"))}
    options |= {"max_new_tokens": 3, "do_sample": False, "num_beams": 1, "eos_token_id": None}
    options |= {"output_logits": True, "return_dict_in_generate": True, "disable_compile": True}
    if model.config.is_encoder_decoder and model.generation_config.decoder_start_token_id is None:
        options["decoder_start_token_id"] = 0
    if "prompt_lookup_num_tokens" in options:
        del options["eos_token_id"]
    return list(model.generate(**copy.deepcopy(given), **options).logits)


def _find_floats(x):
    if isinstance(x, torch.Tensor) and x.is_floating_point() and x.numel():
        yield x
    elif isinstance(x, Mapping):
        # A few models give attention weights unasked, where only "eager" has any.
        yield from _find_floats([each for name, each in x.items() if "attentions" not in name])
    elif isinstance(x, list | tuple):
        for each in x:
            yield from _find_floats(each)


def find_error(actual, expected, gradients=False):
    """The largest error of any result, relative to that result's size, leaving fills out."""
    if [x.shape for x in actual] != [x.shape for x in expected]:
        return float("inf")
    pairs = [(a, e, e.abs() < 1e30) for a, e in zip(actual, expected, strict=True)]
    if any(((a.abs() < 1e30) != ordinary).any() for a, _, ordinary in pairs):
        return float("inf")
    pairs = [(a[kept], e[kept]) for a, e, kept in pairs if kept.any()]
    if not pairs and any(e.isnan().any() for e in expected):
        raise ValueError("the expected results are all NaN, so nothing can be compared")
    sizes = [e.abs().max().item() for _, e in pairs]
    # Some gradients, such as that of the keys' bias, are zero only by cancellation.
    floor = 1e-3 * max(sizes, default=0) if gradients else 1e-30
    errors = [(a - e).abs().max().item() for a, e in pairs]
    return max(
        (x / max(size, floor, 1e-30) for x, size in zip(errors, sizes, strict=True)), default=0
    )

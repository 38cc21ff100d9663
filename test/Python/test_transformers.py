import copy

import pytest
import torch
import transformers
from model_sweep import compare
from models import JOBS
from packaging.version import Version
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS
from transformers.models.llama import modeling_llama

import attn.transformers
from attn import _variants
from attn._transformers_mask import LazyMask


def assert_close(actual, expected, tolerance=2e-5):
    assert compare.find_error([actual], [expected]) <= tolerance


@pytest.fixture
def kernels(monkeypatch):
    """Those that the test has called."""
    used, make = set(), _variants.dot_product
    monkeypatch.setattr(_variants, "dot_product", lambda *x: used.add(make(*x)) or make(*x))
    return used


@pytest.mark.parametrize("name", JOBS)
@torch.no_grad()
def test_pretrained(name, request, kernels):
    if "distilgpt2" not in name and not request.config.getoption("--all-models"):
        pytest.skip("needs --all-models")
    model, run = JOBS[name](name)
    model.set_attn_implementation("sdpa")
    expected = run()
    model.set_attn_implementation("attn")
    outputs = run()
    print(f"{name}: at most {(outputs[0] - expected[0]).abs().max():.1e} apart")
    assert kernels
    assert_close(outputs[0], expected[0], 2e-5)
    assert [x.tolist() for x in outputs[1:]] == [x.tolist() for x in expected[1:]]

    if model.can_generate():
        before = [kernel.statistics for kernel in kernels]
        for length in (17, 40, 300):
            model.generate(torch.full((1, length), 100), min_new_tokens=3, max_new_tokens=3)
        assert [kernel.statistics for kernel in kernels] == before


SMALL = {
    "vocab_size": 64,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "initializer_range": 0.2,
    "pad_token_id": 0,
}


def twins(config, kind=transformers.AutoModelForCausalLM):
    """Models with the same random weights, on attn and on Transformers' plain attention."""
    for implementation in ("attn", "eager"):
        torch.manual_seed(0)
        yield kind.from_config(copy.deepcopy(config), attn_implementation=implementation).eval()


def padded_batch():
    tokens = torch.randint(1, 64, (2, 20), generator=torch.Generator().manual_seed(0))
    tokens[0, :7] = 0
    return {"input_ids": tokens, "attention_mask": tokens.ne(0).long()}


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_padded_generation(cache, kernels):
    ours, theirs = (
        model.generate(**padded_batch(), max_new_tokens=8, cache_implementation=cache)
        for model in twins(transformers.LlamaConfig(**SMALL))
    )
    assert kernels and torch.equal(ours, theirs)


@pytest.mark.parametrize(
    "config",
    [
        transformers.Gemma2Config(**SMALL, attn_logit_softcapping=0.5, sliding_window=6),
        transformers.GptOssConfig(**SMALL, num_local_experts=2, num_experts_per_tok=1),
    ],
    ids=["softcap", "sinks"],
)
def test_variants_and_their_gradients(config, kernels):
    batch = padded_batch()
    ours, theirs = models = list(twins(config))
    logits = [model(**batch).logits[batch["attention_mask"].bool()] for model in models]
    assert kernels
    assert_close(*logits)
    for each in logits:
        each.square().mean().backward()
    for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert_close(a.grad, b.grad, 1e-4)


@torch.no_grad()
def test_position_bias_and_cross_attention(kernels):
    config = transformers.T5Config(vocab_size=64, d_model=64, d_kv=16, d_ff=64, num_layers=1)
    batch = padded_batch()
    ours, theirs = (
        model(**batch, decoder_input_ids=batch["input_ids"][:, 8:]).logits
        for model in twins(config, transformers.AutoModelForSeq2SeqLM)
    )
    assert kernels
    assert_close(ours, theirs)


def llamas(**fields):
    return list(twins(transformers.LlamaConfig(**SMALL | fields)))


@pytest.mark.parametrize("model_type", ["llama", "inkling2_text"])
def test_weights_are_refused(model_type):
    require(model_type)
    model = next(twins(transformers.AutoConfig.for_model(model_type, **SMALL)))
    with pytest.raises(attn.Error, match="output_attentions"):
        model(**padded_batch(), output_attentions=True)


# A type for each way in which models differ, and whether a kernel can do its attention.
SLICE = {
    "mistral": True,  # a sliding window
    "llama4_text": True,  # chunks
    "gemma4_text": True,  # slices its masks, and tests the implementation's name
    "deepseek_v4": True,  # builds a bias in the mask's type
    "inkling2_text": True,  # a sink for each query
    "pegasus_x": True,  # is_causal is untrue
    "splinter": True,  # is_causal is unset
    "llava": True,  # images among the text
    "bloom": False,  # its own attention
    "mpnet": False,
    "gpt_neo": False,  # looks its layers up by the implementation's name
    "minimax_m3_vl_text": False,  # leaves the choice of keys to all but "eager" and "sdpa"
}


def require(model_type):
    old = Version(transformers.__version__) < Version("5.27")
    if old and model_type in ("inkling2_text", "minimax_m3_vl_text"):
        pytest.skip("needs Transformers 5.27")


@pytest.mark.parametrize("model_type", SLICE)
def test_slice_of_the_sweep(model_type):
    require(model_type)
    report = compare.check(model_type)
    assert report["verdict"] == "matches", report["why"]
    assert {"forward", "backward", "left padding"} <= {*report["compared"]}
    assert bool(report["kernel_calls"]) == SLICE[model_type]


def test_sweep_finds_a_wrong_mask(monkeypatch):
    masks = transformers.AttentionMaskInterface._global_mapping
    monkeypatch.setitem(masks, "attn", masks["sdpa"])
    assert compare.check("bloom")["verdict"] == "FAILS"


@pytest.fixture
def calls(monkeypatch):
    """The options and the causal flag of each call of a kernel. No mask may be written out."""
    seen, attend = [], attn.transformers.attend
    monkeypatch.delattr(LazyMask, "write_out")
    monkeypatch.setattr(
        attn.transformers, "attend", lambda *x: seen.append((list(x[4]), x[5])) or attend(*x)
    )
    return seen


def test_kernels_can_skip_tiles(calls):
    model, batch = llamas(num_hidden_layers=1)[0], padded_batch()
    model.generate(batch["input_ids"][1:], max_new_tokens=2)
    model.generate(**batch, max_new_tokens=2)
    assert calls == [([], True), ([], False), (["mask"], False), (["mask"], False)]


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("rows", [slice(None), slice(-2, None), slice(1, 5, 2)])
def test_slice_of_a_mask(rows, padding):
    sizes = {"batch_size": 2, "q_length": 6, "kv_length": 6}
    sizes["attention_mask"] = (torch.arange(6) >= padding).expand(2, 6)
    masks = transformers.AttentionMaskInterface()
    ours, theirs = (masks[name](**sizes) for name in ("attn", "eager"))
    parts = [mask[:, :, rows, :6] for mask in (ours, theirs)]
    q, (k, v) = torch.randn(2, 4, parts[1].shape[2], 16), torch.randn(2, 2, 4, 6, 16)

    def check():
        actual = attn.transformers.attention_forward(torch.nn.Module(), q, k, v, parts[0])[0]
        assert_close(actual, usual(None, q, k, v, parts[1], 0.25)[0])

    check()
    assert ours.written is None
    for mask in (ours, theirs):
        mask[..., 4] = 1.0
    check()


@pytest.mark.parametrize("reentrant", [False, True])
def test_gradient_checkpointing(reentrant, calls):
    # GPT-2 passes its mask by position, so checkpointing handles it as an input.
    config = transformers.GPT2Config(vocab_size=64, n_embd=64, n_layer=2, n_head=4)
    config.update({"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0})
    ours, theirs = models = list(twins(config))
    ours.gradient_checkpointing_enable({"use_reentrant": reentrant})
    batch = padded_batch()
    for model in models:
        model.train()(**batch, labels=batch["input_ids"]).loss.backward()
    assert len(calls) == 4
    for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert_close(a.grad, b.grad, 1e-4)


@torch.no_grad()
def test_dropout_only_in_training():
    models = llamas(attention_dropout=1.0)
    for training in (False, True):
        assert_close(*(model.train(training)(**padded_batch()).logits for model in models))


@pytest.mark.parametrize("how", ["whole", "layers", "export"])
@torch.no_grad()
def test_tracing(how):
    ours, theirs = llamas(num_hidden_layers=1, use_cache=False)
    torch.compiler.reset()
    for batch in (padded_batch(), {"input_ids": padded_batch()["input_ids"]}):
        run = ours
        if how == "whole":
            run = torch.compile(ours, backend="aot_eager", fullgraph=True)
        elif how == "layers":
            ours.model.layers[0].compile(backend="aot_eager", fullgraph=True)
        else:
            run = torch.export.export(ours, (), batch).module()
            assert "attn.call" in run.code and "triu" not in run.code
        assert_close(run(**batch).logits, theirs(**batch).logits)


def test_a_compiled_layer_takes_each_new_mask_with_the_same_code():
    ours, theirs = llamas(num_hidden_layers=1, use_cache=False)
    torch.compiler.reset()
    ours.model.layers[0].compile(backend="aot_eager", fullgraph=True)
    ours(**padded_batch())
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(ours(**padded_batch()).logits, theirs(**padded_batch()).logits)


def llamas_that_change_their_mask(change):
    models = llamas()
    for model in models:
        model.model.layers[0].register_forward_pre_hook(
            lambda layer, args, kwargs: change(kwargs["attention_mask"]), with_kwargs=True
        )
    return models


def assign(mask):
    mask[:, :, 5:, 2] = -torch.inf


def fill(mask):
    mask[:, :, 5:, 2:3].fill_(-torch.inf)


@pytest.mark.parametrize(("change", "compiled"), [(assign, False), (fill, False), (fill, True)])
@torch.no_grad()
def test_mask_that_is_changed_in_place(change, compiled):
    ours, theirs = llamas_that_change_their_mask(change)
    torch.compiler.reset()
    run = torch.compile(ours, backend="aot_eager", fullgraph=True) if compiled else ours
    tokens = padded_batch()["input_ids"]
    assert_close(run(tokens).logits, theirs(tokens).logits)


@torch.no_grad()
def test_assignment_that_torch_compile_hides_is_refused():
    ours, _ = llamas_that_change_their_mask(assign)
    torch.compiler.reset()
    with pytest.raises(RuntimeError, match="clone"):
        torch.compile(ours, backend="aot_eager", fullgraph=True)(padded_batch()["input_ids"])


@torch.no_grad()
def test_layer_that_leaves_work_to_other_implementations():
    require("minimax_m3_vl_text")
    kind = compare.find_classes("minimax_m3_vl_text")[0]
    model = compare.build(kind, next(compare.configs.candidates("minimax_m3_vl_text"))())
    tokens = padded_batch()["input_ids"]
    expected = model(tokens).logits
    model.set_attn_implementation("attn")
    assert_close(model(tokens).logits, expected)
    model.config._attn_implementation = "attn"
    with pytest.raises(attn.Error, match="block_indices"):
        model(tokens)


def usual(module, q, k, v, mask, scaling, **kwargs):
    weights = (q @ k.mT * scaling + mask[:, :, :, : k.shape[2]]).softmax(-1)
    return (weights @ v).transpose(1, 2), weights


def without_scaling(module, q, k, v, mask, scaling, **kwargs):
    return usual(module, q, k, v, mask, 1)


def with_sigmoid(module, q, k, v, mask, scaling, **kwargs):
    return ((q @ k.mT * scaling + mask).sigmoid() @ v).transpose(1, 2), None


def with_wide_window(module, q, k, v, mask, scaling, **kwargs):
    return usual(module, q, k, v, mask - torch.full_like(mask, 1e9).tril(-12), scaling)


def with_length_test(module, q, k, v, mask, scaling, **kwargs):
    return usual(module, q, k, v, mask, scaling * 2 if k.shape[2] > 16 else scaling)


def with_attribute(module, q, k, v, mask, scaling, **kwargs):
    return usual(module, q, k, v, mask, scaling * (1 + getattr(module, "layer_idx", 0)))


def with_argument(module, q, k, v, mask, scaling, gain=None, **kwargs):
    return usual(module, q, k, v if gain is None else v * gain, mask, scaling)


def with_keyword(module, q, k, v, mask, scaling, **kwargs):
    return usual(module, q, k, v * kwargs["gain"], mask, scaling)


@pytest.mark.parametrize(
    "eager",
    [
        *(usual, without_scaling, with_sigmoid, with_wide_window, with_length_test),
        *(with_attribute, with_argument, with_keyword),
    ],
)
@torch.no_grad()
def test_eager_function_of_the_user(eager, monkeypatch, kernels):
    monkeypatch.setattr(modeling_llama, "eager_attention_forward", eager)
    assert_close(*(x(**padded_batch(), gain=3).logits for x in llamas(num_key_value_heads=4)))
    assert bool(kernels) == (eager is usual)


def test_layer_that_picks_its_function_itself():
    eager_attention = with_sigmoid

    class Layer(torch.nn.Module):
        def forward(self, name, *args):
            function = eager_attention if name == "eager" else ALL_ATTENTION_FUNCTIONS[name]
            return function(self, *args, scaling=0.5)[0]

    args = (*torch.randn(3, 2, 4, 5, 16), torch.randn(2, 1, 5, 5))
    for layer in (Layer(), torch.compile(Layer(), backend="eager", fullgraph=True)):
        assert_close(layer("attn", *args), Layer()("eager", *args))


def test_unknown_argument_is_refused_without_an_eager_function():
    layer, q = llamas()[0].model.layers[0].self_attn, torch.randn(2, 4, 5, 16)
    with pytest.raises(attn.Error, match=r"LlamaAttention passes `gain`.*eager"):
        attn.transformers.attention_forward(layer, q, q, q, None, gain=3)
    with pytest.raises(attn.Error, match="sliding_window"):
        attn.transformers.attention_forward(layer, q, q, q, None, sliding_window=3)


def test_model_whose_eager_is_at_fault_is_refused():
    report = compare.check("grounding-dino")
    assert report["verdict"] == "refused" and "boolean mask" in report["why"]


@pytest.mark.parametrize("gradients", [False, True])
def test_left_padding_in_bf16(gradients):
    models = [model.bfloat16() for model in llamas(num_hidden_layers=1, initializer_range=0.1)]
    batch = padded_batch()
    batch["input_ids"] += 1 - batch["attention_mask"]
    with torch.set_grad_enabled(gradients):
        assert_close(*(model(**batch).logits.float() for model in models), 2e-2)

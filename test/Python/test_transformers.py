import copy

import pytest
import torch
import transformers
from common import assert_close
from models import JOBS

import attn.transformers
from attn import _variants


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
    assert_close(outputs[0], expected[0], 3e-4)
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
    assert_close(*logits, 2e-4)
    for each in logits:
        each.square().mean().backward()
    for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert_close(a.grad, b.grad, 2e-4)


@torch.no_grad()
def test_position_bias_and_cross_attention(kernels):
    config = transformers.T5Config(vocab_size=64, d_model=64, d_kv=16, d_ff=64, num_layers=1)
    batch = padded_batch()
    ours, theirs = (
        model(**batch, decoder_input_ids=batch["input_ids"][:, 8:]).logits
        for model in twins(config, transformers.AutoModelForSeq2SeqLM)
    )
    assert kernels
    assert_close(ours, theirs, 2e-4)


def test_weights_are_refused():
    model = next(twins(transformers.LlamaConfig(**SMALL)))
    with pytest.raises(attn.Error, match="output_attentions"):
        model(**padded_batch(), output_attentions=True)

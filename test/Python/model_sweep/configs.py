"""Shrinks a model type's default configuration, by rules on the names of its fields."""

import contextlib
import copy
import dataclasses
import importlib
import re
from pathlib import Path

from transformers import CONFIG_MAPPING, PreTrainedConfig

from model_sweep.exceptions import FIELDS, UNSET

WIDTH, HEADS, HEAD, VOCABULARY = 64, 4, 16, 320
# Shorter than the prompts, so that it hides keys.
WINDOW = 6
RESNET = {"model_type": "resnet", "depths": [1] * 4, "hidden_sizes": [16, 32, 48, 64]}

LAYERS = r"(.*_)?(layers?|depth|num_blocks)"
NOT_LAYERS = r".*(feature|feat_extract|select|insert|per_|min_|max_|dense|shared|every|mtp|nextn).*"
# The most that a field may be. The first pattern that fits its name counts.
COUNTS = {
    r"(?!type_).*vocab(_size)?(_per_layer_input|_base)?": VOCABULARY,
    r"num_\w+_labels|num_hash_buckets": VOCABULARY,
    r".*(sliding_window(_size)?|attention_chunk_size|attention_window(_size)?)": WINDOW,
    r"local_attention(_window_len)?|keep_window_size|local_radius|index_topk": WINDOW,
    r"index_block_size|(mamba_)?chunk_size": 4,
    r"indexer_budget": 8,
    r".*(experts_per_tok(en)?|top_k_experts|moe_k|moe_top_?k|topk_blocks)": 2,
    r"(.*_)?(n|num)_(routed_|local_)?experts|zero_expert_num": 4,
    r"n_group|topk_group|first_k_dense_replace|num_dense_layers": 1,
    r"num_nextn_predict_layers|num_mtp_layers|num_kv_shared_layers": 0,
    r"num_codebooks|num_code_groups|num_frames": 4,
    r"num_queries|num_denoising|num_query_tokens": 8,
    r"max_position_embeddings|max_seq_len|model_max_length": 2048,
    r".*(intermediate|ffn|feed_?forward|mlp|expert|inner).*(_size|_dim)(_mlp)?": WIDTH,
    r"d_ff|dff|dim_ff|d_inner|.*dim_feedforward|.*linear_units": WIDTH,
}
WIDTHS = {
    r"qk_(rope|nope)_head_dim|rotary_dim": HEAD // 2,
    r".*(head_dim|head_size|headdim)|d_kv|d_head|dim_head|kv_channels|query_pre_attn_scalar": HEAD,
    r".*(lora_rank|lowrank|state_size|d_state|dt_rank|per_layer_input)": HEAD,
    r".*(key_value_heads|kv_heads|key_heads)": HEADS // 2,
    r"(.*_)?heads|n_head": HEADS,
    r"n_groups|mamba_n_groups|o_groups": 2,
    r".*(hidden_size|hidden_dim|embed_dim|embedding_size|embedding_dim|d_model).*": WIDTH,
    r".*(projection|project|proj|projector|output|codevector|latent)_(\w+_)?(dims?|size)": WIDTH,
    r"n_embd|dim|emb_dim|lru_width|d_latents|mamba_d_ssm|(vit|adapter_in|adapter_out)_dim": WIDTH,
    r"upsample_initial_channel|.*(conv|base|latent|output|auxiliary)_channels": WIDTH,
    r"codebook_dim|backbone_channels": WIDTH,
    r"num_pos_feats": WIDTH // 2,
    r"num_filters": 4,
}


def candidates(model_type):
    """Configurations to try in turn: small in every way, or else with their own widths."""
    kind = CONFIG_MAPPING[model_type]
    for rules, unset in ((COUNTS | WIDTHS, {}), (COUNTS | WIDTHS, UNSET), (COUNTS, {})):
        yield lambda x=(rules, unset): kind(**shrink(_make_default(kind), *x, {}))


def _make_default(kind):
    with contextlib.suppress(Exception):
        return kind()
    return kind(**copy.deepcopy(FIELDS.get(kind.model_type, {})))


def shrink(config, rules, unset, tokens):
    """The arguments of a smaller configuration. `tokens` renumbers the special tokens."""
    plain = _make_default(type(config))
    declared = {field.name: field.default for field in dataclasses.fields(config)}
    values = {name: x for name, x in vars(config).items() if not name.startswith("_")}
    fields = {}
    for name, value in values.items():
        if getattr(value, "model_type", None) == "timm_backbone":
            # Transformers' own ResNet stands in for the convolutions of the package timm.
            stages = [min(max(i, 1), 4) if i >= 0 else i for i in value.out_indices]
            fields[name] = RESNET | {"out_indices": stages}
        elif isinstance(value, PreTrainedConfig):
            fields[name] = shrink(value, rules, unset, tokens)
            fields[name] |= {"model_type": value.model_type} if value.model_type else {}
        elif value is None and name in unset:
            fields[name] = unset[name]
        elif name in declared and name != "transformers_version":
            chosen = value != vars(plain).get(name)
            # A field that defaults to None follows from others, unless the parent has set it.
            small = _shrink_field(name, value, rules, tokens)
            if chosen or (small != value and (declared[name] is not None or "token" in name)):
                fields[name] = small
    fields |= _drop_layers(values, declared)
    if getattr(config, "_out_indices", None):
        # A backbone has to give as many feature maps as before.
        maps = len(config.out_indices)
        fields["out_indices"] = list(config.out_indices)
        if "num_hidden_layers" in fields and "depths" not in values:
            fields["num_hidden_layers"] = last = max(fields["num_hidden_layers"], maps)
            fields["out_indices"] = list(range(last - maps + 1, last + 1))
    if len(rules) > len(COUNTS):
        _fit_widths(config, fields, values)
    if values.get("pad_token_id", 0) is None:
        fields["pad_token_id"] = 0
    for name, value in copy.deepcopy(FIELDS.get(config.model_type, {})).items():
        merge = name in config.sub_configs and name in fields and "model_type" not in value
        fields[name] = fields[name] | value if merge else value
    return fields


def _shrink_field(name, value, rules, tokens):
    if re.search(r"(token|start|end|patch|newline|loc|mask|res)_(id|index)$", name):
        if isinstance(value, list | tuple):
            return [_shrink_field(name, x, rules, tokens) for x in value]
        if type(value) is int and value >= VOCABULARY - 64:
            return tokens.setdefault(value, VOCABULARY - 1 - len(tokens))
    if isinstance(value, list | tuple) and value and all(type(x) is int for x in value):
        if re.fullmatch(r"depths|stage_num\w+|num_block_repeats", name):
            return [min(x, 2) for x in value]
        if name == "conv_dim":
            return [HEAD] * len(value)
    if type(value) is int:
        for pattern, most in rules.items():
            if re.fullmatch(pattern, name):
                return min(value, most)
    return value


def _drop_layers(values, declared):
    """Keeps two layers, or more if that is what it takes to have one of each kind."""
    counts = {
        name: x
        for name, x in values.items()
        if type(x) is int and re.fullmatch(LAYERS, name) and not re.fullmatch(NOT_LAYERS, name)
    }
    fields = {name: min(x, 2) for name, x in counts.items() if name in declared}
    main = next((x for x in ("num_hidden_layers", "depth", "num_layers") if x in counts), None)
    if main is None:
        return fields
    count = counts[main]
    lists = {n: x for n, x in values.items() if isinstance(x, list | tuple) and n in declared}
    tables = {n: x for n, x in lists.items() if len(x) == count and re.search("layer|types", n)}
    kinds = list(zip(*(map(str, x) for n, x in tables.items() if "type" in n), strict=True))
    kept = sorted({kinds.index(kind) for kind in kinds}) if kinds else [0]
    if count > 1 and (len(kept) < 2 or (kinds and kinds[kept[-1]] != kinds[-1])):
        kept.append(count - 1)
    fields[main] = len(kept)
    for name, value in lists.items():
        if name == "kv_source_layers":
            fields[name] = list(range(len(kept)))
        elif name in tables and list(value) != list(range(count)):
            fields[name] = [value[i] for i in kept]
        elif re.search(r"(layers?|indexes|indices|layer_ids)$", name) and _are_positions(
            value, count
        ):
            fields[name] = [len(kept) - 1]
    return fields


def _are_positions(values, count):
    return values and all(type(x) is int and 0 <= x <= count for x in values)


def _fit_widths(config, fields, values):
    def get(name):
        return fields.get(name, values.get(name))

    if "num_key_value_heads" in values and (
        "kv_lora_rank" in values
        or values["num_key_value_heads"] == values.get("num_attention_heads")
    ):
        fields["num_key_value_heads"] = get("num_attention_heads")
    if "qk_rope_head_dim" in values and values.get("head_dim") == values["qk_rope_head_dim"]:
        fields.pop("head_dim", None)
    if "mamba_n_heads" in values and "mamba_d_ssm" not in values:
        fields["mamba_n_heads"] = get("mamba_expand") * WIDTH // HEAD
        fields["mamba_d_head"] = HEAD
    if "depths" in values:
        # The stages of a pyramid have widths of their own, which these have to agree with.
        for name in ("embed_dim", "embedding_size", "hidden_size"):
            fields.pop(name, None)
    elif type(values.get("patch_size")) is int and type(values.get("image_size")) is int:
        fields["image_size"] = min(values["image_size"], 4 * values["patch_size"])
    if "memory_attention_rope_feat_sizes" in values:
        fields["memory_attention_rope_feat_sizes"] = [4, 4]
    if "width_coefficient" in values:
        fields |= {"width_coefficient": 0.25, "depth_coefficient": 0.5, "hidden_dim": 320}
    rope = copy.deepcopy(values.get("rope_parameters"))
    if rope and "rope_theta" in rope and ("mrope_section" in rope or _has_mrope(config)):
        pairs = int(HEAD * rope.get("partial_rotary_factor", 1)) // 2
        rope["mrope_section"] = [pairs // 3, pairs // 3, pairs - 2 * (pairs // 3)]
        fields["rope_parameters"] = rope


def _has_mrope(config):
    """Whether its model splits a head among time, height and width, by default for a large head."""
    path = Path(importlib.import_module(type(config).__module__).__file__)
    model = path.with_name(path.name.replace("configuration_", "modeling_"))
    return "vocab_size" in vars(config) and model.exists() and "mrope_section" in model.read_text()

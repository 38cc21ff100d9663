"""Guesses a model's inputs from the names of its arguments and from its configuration."""

import inspect

import torch

from model_sweep.exceptions import INPUTS

BATCH, LENGTH, PADDING = 2, 14, 5


def find(config, *names, default=None):
    """The first of these fields that the configuration has, or else one of its parts."""
    parts = [getattr(config, name, None) for name in config.sub_configs]
    for name in names:
        if vars(config).get(name) is not None:
            return vars(config)[name]
    found = (find(part, *names) for part in parts if part is not None)
    return next((x for x in found if x is not None), default)


def tokens(*shape):
    return torch.randint(5, 25, shape or (BATCH, LENGTH))


def candidates(model):
    """Sets of arguments to try in turn, those with the most kinds of input first."""
    names = inspect.signature(model.forward).parameters
    if type(model).__name__ in INPUTS:
        yield lambda: INPUTS[type(model).__name__](model.config)
    text = {"input_ids": tokens()} if "input_ids" in names else {}
    extras = dict(_extras(model.config, names))
    images, sounds = list(_images(model, names)), list(_sounds(model, names))
    if text:
        for media, kind in [(x, "image") for x in images] + [(x, "audio") for x in sounds]:
            yield lambda media=media, kind=kind: extras | _with_text(model, names, media, kind)
    for media in (*([text] if text else []), *images, *sounds, *_others(model, names)):
        if "encoder_hidden_states" in names:
            fields = (
                "encoder_hidden_size",
                "cross_attention_hidden_size",
                "hidden_size",
                "d_model",
            )
            memory = torch.randn(BATCH, 11, find(model.config, *fields, default=64))
            yield lambda x=media | {"encoder_hidden_states": memory}: x | extras
        yield lambda media=media: media | extras


def _find_widths(model):
    """What the first linear layers take, which is often an input's last axis."""
    widths = [x.in_features for x in model.modules() if isinstance(x, torch.nn.Linear)]
    return list(dict.fromkeys(widths))[:2]


def _extras(config, names):
    if "decoder_input_ids" in names:
        yield "decoder_input_ids", tokens(BATCH, 9)
    if "bbox" in names:
        yield "bbox", torch.randint(0, 100, (BATCH, LENGTH, 4)).sort().values
    if "qformer_input_ids" in names:
        yield "qformer_input_ids", tokens()
    if "visual_feats" in names:
        yield "visual_feats", torch.randn(BATCH, 5, config.visual_feat_dim)
        yield "visual_pos", torch.rand(BATCH, 5, 4)
    if "task_inputs" in names:
        yield "task_inputs", tokens(BATCH, config.task_seq_len)
    if "input_points" in names:
        yield "input_points", torch.rand(BATCH, 1, 2, 2) * 20


def _with_text(model, names, media, kind):
    """Text with as many placeholders as the image or sound turns out to need."""
    ids = tokens()
    token = find(model.config, f"{kind}_token_id", f"{kind}_token_index")
    encode = getattr(model, f"get_{kind}_features", None)
    encode = encode or getattr(model.base_model, f"get_{kind}_features", None)
    if token is not None and encode is not None and "cross_attention_mask" not in names:
        accepted = inspect.signature(encode).parameters
        features = encode(**{name: x for name, x in media.items() if name in accepted})
        features = getattr(features, "pooler_output", features)
        count = sum(x.numel() // x.shape[-1] for x in features) // BATCH
        count = getattr(model.config, "num_query_tokens", count)
        if count > 600:
            raise ValueError(f"{count} placeholders take too long")
        ids = torch.cat([ids[:, :6], torch.full((BATCH, count), token), ids[:, 6:]], 1)
    types = {}
    for name in {"mm_token_type_ids", "token_type_ids"} & {*names} if token is not None else ():
        types[name] = ids.eq(token).long()
    if "cross_attention_mask" in names:
        shape = (*ids.shape, *media["aspect_ratio_mask"].shape[1:])
        types["cross_attention_mask"] = torch.ones(shape, dtype=torch.long)
    if "image_attention_mask" in names and token is None:
        types["image_attention_mask"] = torch.ones(*ids.shape, 1, dtype=torch.long)
    if "image_embeds_position_mask" in names:
        count = model.config.latent_query_num
        ids = tokens(BATCH, count + LENGTH)
        types["image_embeds_position_mask"] = torch.zeros_like(ids)
        types["image_embeds_position_mask"][:, 6 : 6 + count] = 1
    return {"input_ids": ids, **types, **media}


def _first(x):
    return x[0] if isinstance(x, list | tuple) else x


def _images(model, names):
    config = model.config
    vision = getattr(config, "vision_config", None) or config
    size = find(vision, "image_size", "input_size", default=64)
    size = tuple(size[-2:]) if isinstance(size, list | tuple) else (size, size)
    patch = _first(find(vision, "patch_size", default=16))
    channels = find(vision, "num_channels", "in_channels", default=3)
    channels = channels if isinstance(channels, int) else 3
    name = next((x for x in ("pixel_values", "pixel_values_videos") if x in names), None)
    grid = next((x for x in ("image_grid_thw", "grid_thw") if x in names), None)
    if grid:
        name = name or next(iter(names))
        frames = find(vision, "temporal_patch_size", "patch_temporal", default=1)
        square, thw = (channels, patch, patch), torch.tensor([[1, 4, 4]] * BATCH)
        for shape in ([channels * frames * patch**2], square, [3 * patch**2]):
            yield {name: torch.randn(BATCH * 16, *shape), grid: thw}
        yield {name: torch.randn(1, BATCH * 16, *square), grid: thw}
        yield {name: torch.randn(BATCH * 16, frames, patch, patch, channels), grid: thw}
    if "flattened_patches" in names:
        patches = torch.randn(BATCH, LENGTH, 2 + find(vision, "patch_embed_hidden_size"))
        patches[..., :2] = tokens(BATCH, LENGTH, 2)
        yield {"flattened_patches": patches}
    if name is None:
        return
    if "target_sizes" in names:
        strip = torch.randn(1, channels, patch, BATCH * 64 * patch)
        yield {name: strip, "target_sizes": torch.tensor([[8, 8]] * BATCH, dtype=torch.int32)}
    if "aspect_ratio_ids" in names:
        tiles = torch.ones(BATCH, 1, vision.max_num_tiles, dtype=torch.long)
        tiles[0, :, 2:] = 0
        image = torch.randn(*tiles.shape, channels, *size)
        yield {name: image, "aspect_ratio_ids": tiles[..., 0], "aspect_ratio_mask": tiles}
    for where in {"spatial_shapes", "image_position_ids", "pixel_position_ids"} & {*names}:
        media = {name: torch.randn(BATCH, 36, channels * patch**2)}
        if where == "spatial_shapes":
            media[where] = torch.tensor([[6, 6]] * BATCH)
            mask = "pixel_attention_mask" if "pixel_attention_mask" in names else "attention_mask"
            media[mask] = torch.ones(BATCH, 36, dtype=torch.long)
        else:
            media[where] = torch.cartesian_prod(*[torch.arange(6)] * 2).expand(BATCH, -1, -1)
        yield media
    frames = find(config, "num_frames", "frames_per_clip", default=2)
    for each in [(64, 64)] * (size[0] > 256) + [size] * (size[0] <= 768):
        sizes = {"image_sizes": torch.tensor([each] * BATCH)} if "image_sizes" in names else {}
        for axes in ([], [1], [2], [frames]):
            yield {name: torch.randn(BATCH, *axes, channels, *each), **sizes}
    yield {name: torch.randn(BATCH, channels, 256, 256)}
    yield {name: torch.randn(BATCH, (size[0] // patch) ** 2, channels * patch**2)}


def _sounds(model, names):
    config = model.config
    audio = getattr(config, "audio_config", None) or config
    bins = ("num_mel_bins", "feature_projection_input_dim", "input_feat_per_channel", "input_dim")
    bins = find(audio, *bins, "feature_size", "input_size", default=80)
    if "input_features" in names:
        frames = 2 * find(audio, "max_source_positions", default=32)
        masks = {"input_features_mask", "feature_attention_mask"} & {*names}
        if "feature_lens" in names:
            lengths = torch.tensor([60, 40])
            after = ((lengths - 1) // 2 + 1) if "aftercnn_lens" in names else None
            more = {"feature_lens": lengths} | ({} if after is None else {"aftercnn_lens": after})
            yield {"input_features": torch.randn(bins, 100), **more}
        for length in dict.fromkeys((100, min(frames, 3000))):
            others = [(length, width) for width in _find_widths(model)]
            for shape in ((bins, length), (length, bins), *others):
                ones = {name: torch.ones(BATCH, length, dtype=torch.bool) for name in masks}
                yield {"input_features": torch.randn(BATCH, *shape), **ones}
    if "input_values" in names:
        for shape in ((5760,), (1, 9600), (find(audio, "max_length", default=64), bins)):
            yield {"input_values": torch.randn(BATCH, *shape)}


def _others(model, names):
    config = model.config
    if "past_time_features" in names:
        past = config.context_length + max(config.lags_sequence)
        series = {"past_observed_mask": torch.ones(BATCH, past)}
        for when, length in (("past", past), ("future", config.prediction_length)):
            series[f"{when}_values"] = torch.randn(BATCH, length)
            series[f"{when}_time_features"] = torch.randn(BATCH, length, config.num_time_features)
        yield series
    if "returns_to_go" in names:
        widths = {"states": config.state_dim, "actions": config.act_dim, "returns_to_go": 1}
        steps = {name: torch.randn(BATCH, LENGTH, width) for name, width in widths.items()}
        yield steps | {"timesteps": tokens()}
    if "past_values" in names:
        length = find(config, "context_length", default=64)
        channels = find(config, "num_input_channels", default=1)
        yield {"past_values": torch.randn(BATCH, length, channels)}
        series = torch.randn(BATCH, min(length, 256))
        yield {"past_values": series}
        yield {"past_values": series, "freq": torch.zeros(BATCH, dtype=torch.long)}
    width = find(config, "hidden_size", "d_model", default=64)
    for name in ("query_embeds", "inputs_embeds", "hidden_states", "inputs"):
        for each in dict.fromkeys((width, *_find_widths(model))) if name in names else ():
            yield {name: torch.randn(BATCH, LENGTH, each)}


def pad(inputs, model, side):
    """The inputs with the first sequence padded, or None if the model takes no mask for them."""
    names = inspect.signature(model.forward).parameters
    padded = dict(inputs)
    main = ("input_ids", "inputs_embeds", "input_values", "input_features", "flattened_patches")
    masks = {
        "attention_mask": next((inputs[x] for x in main if x in inputs), None),
        "decoder_attention_mask": inputs.get("decoder_input_ids"),
    }
    for name, x in masks.items():
        if name in names and x is not None:
            # Sound may have its channels first.
            length = max(x.shape[1:]) if x.shape[1] != LENGTH else LENGTH
            padded[name] = torch.ones(BATCH, length, dtype=torch.long)
            count = PADDING if length < 1000 else length // 3
            padded[name][0, slice(count) if side == "left" else slice(-count, None)] = 0
    if "encoder_attention_mask" in names and "encoder_hidden_states" in inputs:
        padded["encoder_attention_mask"] = torch.ones(BATCH, 11, dtype=torch.long)
        padded["encoder_attention_mask"][0, -PADDING:] = 0
    if "pixel_mask" in names and "pixel_values" in inputs:
        height, width = inputs["pixel_values"].shape[-2:]
        padded["pixel_mask"] = torch.ones(BATCH, height, width, dtype=torch.long)
        padded["pixel_mask"][0, :, width // 2 :] = 0
    return padded if len(padded) > len(inputs) else None

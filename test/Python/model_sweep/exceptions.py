"""What the rules get wrong about single model types."""

import torch
from torch import randint, randn

_HYBRID = {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
_SHARED_KEYS = {
    "num_hidden_layers": 4,
    "num_kv_shared_layers": 2,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
}
_SERIES = {"prediction_length": 6, "context_length": 14, "lags_sequence": [1, 2]}
_ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 2, 4]}
_PYRAMID = {
    "backbone_config": {"model_type": "resnet", "depths": [1] * 4, "out_indices": [1, 2, 3, 4]}
}
_BERT = {"model_type": "bert", "vocab_size": 320, "hidden_size": 64, "num_attention_heads": 4}
_BERT |= {"num_hidden_layers": 2, "intermediate_size": 64}
_DECODER = _BERT | {"is_decoder": True, "add_cross_attention": True}

# Fields that the defaults leave as None, though some models need them.
UNSET = {
    "sliding_window": 6,
    "head_dim": 16,
    "num_key_value_heads": 2,
    "vocab_size": 320,
    "moe_intermediate_size": 64,
    "num_experts": 4,
    "n_routed_experts": 4,
    "n_shared_experts": 1,
    "num_experts_per_tok": 2,
    "top_k_experts": 2,
    "vocabulary_map": {"<image>": 319},
    "indexer_n_heads": 4,
    "indexer_kv_heads": 1,
    "indexer_head_dim": 16,
    "indexer_budget": 8,
    "indexer_compress_ratio": 2,
    "downsample_rate": "1/2",
    "deepstack_layer_map": [[-1, 0]],
}

# Fields of a configuration, wherever it occurs. Some turn on a kind of layer.
FIELDS = {
    "apertus1p5": {
        "image_token_offset": 200,
        "audio_token_offset": 216,
        "text_config": {"vocab_size": 4400},
    },
    "apertus1p5_vision_tokenizer": {"codebook_size": 16},
    "autoformer": _SERIES | {"moving_average": 5},
    "bamba": {"attn_layer_indices": [1]},
    "blip-2": {"image_token_index": 319},
    "blt": {"encoder_hash_byte_group_vocab": 320, "num_hidden_layers": 2},
    "chameleon": {"vocabulary_map": {"<image>": 319}},
    "cohere_asr_v2_alignment_head": {"word_timestamp_layer": 0, "word_boundary_layer": 1},
    "cohere_compass_text": {"rope_parameters": {"full_attention": _ROPE}},
    "dbrx": {
        "attn_config": {"rope_theta": 1e4, "clip_qkv": 8.0},
        "ffn_config": {"hidden_size": 64},
    },
    "deepseek_ocr2_sam_vision_model": {"downsample_channels": [64, 64]},
    "deepseek_ocr2_text": {"mlp_layer_types": ["dense", "sparse"]},
    "deepseek_v4": {
        "compress_rates": {"compressed_sparse_attention": 2, "heavily_compressed_attention": 4}
    },
    "depth_pro": {"patch_size": 64},
    "dory": {"num_hidden_layers": 3, "n_input_layers": 1, "n_output_layers": 1}
    | {"n_recurrent_layers": 1, "layer_types": ["sliding_attention", *["full_attention"] * 2]},
    "dots3_note_audio_encoder": {"adapter_input_size": 64},
    "encoder-decoder": {"encoder": _BERT, "decoder": _DECODER},
    "fun_asr_nano": {"adaptor_config": {"intermediate_size": 16}},
    "gemma3n_text": _SHARED_KEYS | {"intermediate_size": 64, "activation_sparsity_pattern": None},
    "gemma4_audio": {"subsampling_conv_channels": [64, 8]},
    "gemma4_text": _SHARED_KEYS,
    "gemma4_unified_text": _SHARED_KEYS,
    "glm5_next_text": {"index_kpool": 2},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 6},
    "granitemoehybrid": _HYBRID,
    "hunyuan_vl_text": {"rope_parameters": _ROPE},
    "hy_v4_vl_text": {"rope_parameters": _ROPE | {"mrope_section": [1, 1, 2]}},
    "informer": _SERIES,
    "inkling2_loop_text": {"loop_layer_index_start": 1, "loop_layer_index_end": 2}
    | {"n_layers_per_attn_res_block": 1},
    "inkling_vision": {"patch_size": 4, "num_hidden_layers": 1},
    "instructblip": {"image_token_index": 319},
    "instructblipvideo": {"video_token_index": 319},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "kolibri1_1": {"index_layers": [1], "kv_source_layers": [0, 1], "index_num_heads": 2}
    | {"index_compression": 2, "index_num_local_tokens": 2, "index_num_sink_tokens": 1},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"]},
    "llama4_vision_model": {"intermediate_size": 256},
    "longcat_flash": {"head_dim": 8},
    "lw_detr": {"projector_scale_factors": [1.0]},
    "mamba2": {"num_heads": 8},
    "mask2former": _PYRAMID,
    "mimi": {"upsample_groups": 64},
    "mimi_decoder": {"upsample_groups": 64},
    "minimax_m3_vl_text": {
        "layer_types": ["full_attention", "indexed_attention"],
        "index_n_heads": 2,
    },
    "mllama_text_model": {"cross_attention_layers": [1]},
    "molmo2_adapter": {"vision_feature_layer": [1, 0]},
    "molmo3_adapter": {"vision_feature_layer": [1, 0]},
    "moonshine_streaming": {"num_key_value_heads": 4},
    "muse_spark_audio": {"num_hidden_layers": 4, "hidden_sizes": [64] * 4},
    "oneformer": _PYRAMID,
    "pix2struct_text_model": {"initializer_range": 0.02},
    "pocket_tts_audio_tokenizer_decoder": {"upsample_groups": 64},
    "pp_formulanet_vision": {"post_conv_in_channels": 64, "post_conv_out_channels": 64},
    "qwen2_5_omni_dit": {"block_size": 4, "look_ahead_layers": [1], "look_backward_layers": [0]},
    "qwen2_5_omni_thinker": {"vision_start_token_id": 250},
    "qwen3_omni_moe": {"talker_config": {"spatial_merge_size": 2}},
    "qwen3_omni_moe_talker_text": {"shared_expert_intermediate_size": 64},
    "qwen3_omni_moe_thinker": {"vision_start_token_id": 250},
    "recurrent_gemma": {"num_hidden_layers": 3},
    "sam2_hiera_det_model": {"image_size": [64, 64], "hidden_size": 96},
    "sam2_vision_model": {"backbone_feature_sizes": [[16, 16], [8, 8], [4, 4]]},
    "sam3_vision_model": {"backbone_feature_sizes": [[16, 16], [8, 8], [4, 4]]},
    "sam3_vit_model": {"window_size": 2, "pretrain_image_size": 56},
    "seggpt": {"merge_index": 0, "image_size": [64, 32], "pretrain_image_size": 32},
    "swin2sr": {"embed_dim": 24, "image_size": 32},
    "t5gemma2_decoder": {"dropout_rate": 0.0},
    "t5gemma2_text": {"dropout_rate": 0.0},
    "videoprism_vision_model": {"image_size": 72},
    "vivit": {"image_size": 64},
    "vitmatte": {"convstream_hidden_sizes": [8, 8, 8], "fusion_hidden_sizes": [8] * 4},
    "time_series_transformer": _SERIES,
    "wavtokenizer": {"codebook_size": 16},
    "xclip_vision_model": {"num_frames": 2},
    "xlstm": {"hidden_size": 256, "embedding_dim": 256, "use_cache": False},
    "xmod": {"default_language": "en_XX"},
    "zamba": {
        "num_hidden_layers": 3,
        "layers_block_type": ["linear_attention", "hybrid", "hybrid"],
    },
}

# The class to run, where the tables of Transformers name none or another.
CLASSES = {
    "encoder-decoder": "EncoderDecoderModel",
    "musicgen": "MusicgenForConditionalGeneration",
    "musicgen_melody": "MusicgenMelodyForConditionalGeneration",
    "qwen2_5_omni": "Qwen2_5OmniForConditionalGeneration",
    "qwen3_omni_moe": "Qwen3OmniMoeForConditionalGeneration",
}


def _ones(*shape):
    return torch.ones(shape, dtype=torch.long)


def _music(config):
    return {"input_ids": randint(25, (2, 14)), "decoder_input_ids": randint(25, (8, 9))}


# Arguments that cannot be guessed, from the configuration of a class.
INPUTS = {
    "ClapAudioModel": lambda c: {"input_features": randn(2, 1, 100, c.num_mel_bins)},
    "DeepseekOcr2VisionEncoder": lambda c: {"inputs_embeds": randn(2, 14, 64), "num_patches": 7},
    "Florence2VisionBackbone": lambda c: {"hidden_states": randn(2, 3, 64, 64)},
    "Inkling2VisionModel": lambda c: {
        "pixel_values": randn(8, 1, *[c.patch_size * c.spatial_merge_size] * 2, 3),
        "image_grid_thw": torch.tensor([[1, 2, 2]] * 2),
    },
    "Idefics2PerceiverResampler": lambda c: {
        "context": randn(2, 14, c.hidden_size),
        "attention_mask": _ones(2, 14).triu(),
    },
    "LiquidCodecEncoderModel": lambda c: {"input_features": randn(2, 1923, 32)},
    "LiquidCodecModel": lambda c: {"input_features": randn(2, 1923, 32)},
    "MoshiDepthDecoder": lambda c: {
        "input_ids": randint(25, (2, 4)),
        "last_hidden_state": randn(2, 1, c.input_size),
    },
    "MuseGlimmerAssistantModel": lambda c: {
        "noise_embeds": randn(2, 5, 64),
        "context_hidden_states": randn(2, 14, 64 * len(c.target_layer_ids)),
    },
    "MusicgenForConditionalGeneration": _music,
    "MusicgenMelodyForConditionalGeneration": _music,
    "Phi4MultimodalAudioModel": lambda c: {
        "hidden_states": randn(2, 100, c.input_size),
        "mask": _ones(2, 100).tril(80).bool(),
    },
    "SegGptModel": lambda c: {
        name: randn(2, 3, 32, 32)
        for name in ("pixel_values", "prompt_pixel_values", "prompt_masks")
    },
    "TimesFmModel": lambda c: {
        "past_values": randn(2, 256),
        "past_values_padding": 1 - _ones(2, 256).triu(64),
        "freq": _ones(2, 1),
    },
    "VideoLlama3VisionModel": lambda c: {
        "pixel_values": randn(32, 3 * c.patch_size**2),
        "grid_thw": torch.tensor([[1, 4, 4]] * 2),
        "merge_sizes": _ones(2),
    },
    "Qwen2_5OmniToken2WavDiTModel": lambda c: {
        "hidden_states": randn(1, 14, c.mel_dim),
        "condition_vector": randn(1, 14, c.mel_dim),
        "speaker_embedding": randn(1, 14, c.enc_emb_dim),
        "quantized_code": randint(25, (1, 7)),
        "time_step": torch.rand(()),
    },
}

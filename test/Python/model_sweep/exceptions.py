"""What the rules get wrong about single model types."""

_HYBRID = {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
_SHARED_KEYS = {
    "num_hidden_layers": 4,
    "num_kv_shared_layers": 2,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
}
_SERIES = {"prediction_length": 6, "context_length": 14, "lags_sequence": [1, 2]}
_ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 2, 4]}
_PYRAMID = {"backbone_config": {"model_type": "resnet", "depths": [1] * 4, "out_indices": [1, 2, 3, 4]}}
_BERT = {"model_type": "bert", "vocab_size": 320, "hidden_size": 64, "num_attention_heads": 4}
_BERT |= {"num_hidden_layers": 2, "intermediate_size": 64}
_DECODER = _BERT | {"is_decoder": True, "add_cross_attention": True}

# Fields that the defaults leave as None, though some models need them.
UNSET = {
    **{"head_dim": 16, "num_key_value_heads": 2, "vocab_size": 320, "moe_intermediate_size": 64},
    **{"num_experts": 4, "n_routed_experts": 4, "n_shared_experts": 1},
    **{"num_experts_per_tok": 2, "top_k_experts": 2, "vocabulary_map": {"<image>": 319}},
    **{"indexer_n_heads": 4, "indexer_kv_heads": 1, "indexer_head_dim": 16, "indexer_budget": 8},
    **{"indexer_compress_ratio": 2, "downsample_rate": "1/2", "deepstack_layer_map": [[-1, 0]]},
}

# Fields of a configuration, wherever it occurs. Some turn on a kind of layer that is off by default.
FIELDS = {
    "autoformer": _SERIES | {"moving_average": 5},
    "bamba": {"attn_layer_indices": [1]},
    "blip-2": {"image_token_index": 319},
    "blt": {"encoder_hash_byte_group_vocab": 320, "num_hidden_layers": 2},
    "chameleon": {"vocabulary_map": {"<image>": 319}},
    "cohere_asr_v2_alignment_head": {"word_timestamp_layer": 0, "word_boundary_layer": 1},
    "cohere_compass_text": {"rope_parameters": {"full_attention": _ROPE}},
    "dbrx": {"attn_config": {"rope_theta": 1e4, "clip_qkv": 8.0}, "ffn_config": {"hidden_size": 64}},
    "deepseek_ocr2_sam_vision_model": {"downsample_channels": [64, 64]},
    "deepseek_ocr2_text": {"mlp_layer_types": ["dense", "sparse"]},
    "deepseek_v4": {
        "compress_rates": {"compressed_sparse_attention": 2, "heavily_compressed_attention": 4}
    },
    "depth_pro": {"patch_size": 64},
    "dory": {"num_hidden_layers": 3, "n_input_layers": 1, "n_output_layers": 1, "layer_types": None},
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
    "inkling_vision": {"patch_size": 4},
    "instructblip": {"image_token_index": 319},
    "instructblipvideo": {"video_token_index": 319},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "kolibri1_1": {"index_layers": [1], "kv_source_layers": [0, 1]},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"]},
    "llama4_vision_model": {"intermediate_size": 256},
    "longcat_flash": {"head_dim": 8},
    "lw_detr": {"projector_scale_factors": [1.0]},
    "mamba2": {"num_heads": 8},
    "mask2former": _PYRAMID,
    "mimi": {"upsample_groups": 64},
    "mimi_decoder": {"upsample_groups": 64},
    "minimax_m3_vl_text": {"layer_types": ["full_attention", "indexed_attention"], "index_n_heads": 2},
    "molmo2_adapter": {"vision_feature_layer": [1, 0]},
    "molmo3_adapter": {"vision_feature_layer": [1, 0]},
    "moonshine_streaming": {"num_key_value_heads": 4},
    "muse_spark_audio": {"num_hidden_layers": 4, "hidden_sizes": [64] * 4},
    "oneformer": _PYRAMID,
    "pix2struct_text_model": {"initializer_range": 0.02},
    "qwen2_5_omni_thinker": {"vision_start_token_id": 250},
    "qwen3_omni_moe_talker_text": {"shared_expert_intermediate_size": 64},
    "qwen3_omni_moe_thinker": {"vision_start_token_id": 250},
    "recurrent_gemma": {"num_hidden_layers": 3},
    "time_series_transformer": _SERIES,
}

# The class to run, where the tables of Transformers name none or another.
CLASSES = {
    "encoder-decoder": "EncoderDecoderModel",
    "musicgen": "MusicgenForConditionalGeneration",
    "musicgen_melody": "MusicgenMelodyForConditionalGeneration",
    "qwen2_5_omni": "Qwen2_5OmniForConditionalGeneration",
    "qwen3_omni_moe": "Qwen3OmniMoeForConditionalGeneration",
}

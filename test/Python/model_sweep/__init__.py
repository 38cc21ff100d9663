"""Compares "attn" with "eager" on small random models of every type that Transformers has."""

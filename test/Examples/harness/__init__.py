"""Runs attn-run from Python, and knows what each example should give."""

"""Probes of GPU instructions. Each has `source()`, its CUDA text, and `record(gpu)`, its cases."""

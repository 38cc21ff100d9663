"""Chooses where a case runs."""

import platform

from cases import Machine

# Small tiles give small tensors many of them. The rest are other processors' plans.
CPU_TILES = [
    "",
    "",
    "",
    "columns:24,chunk:48,block_bytes:4096,block_rows:3",
    "columns:24,chunk:48,block_bytes:4096,whole_depth:4,depth_block:16,block_rows:8",
    "cpu:znver4,block_rows:1",
    "cpu:skylake-avx512,columns:24,chunk:48",
    "cpu:neoverse-v1,columns:48,chunk:48",
]
GPUS = ["sm_80", "sm_90a"]
GPU_SHARE = 0.1


def choose_machine(graph, target, gpu, plans=CPU_TILES):
    """The draws are the same whatever `target` and `gpu` force."""
    is_for_gpu, drawn_gpu = graph.chance(GPU_SHARE), graph.pick(GPUS)
    tiles, threads = graph.pick(plans), graph.pick([1, 1, 2, 3])
    # Every x86 processor runs the oldest one's code.
    cpu = "x86-64" * (graph.chance(0.15) and not tiles and platform.machine() == "x86_64")
    target = target or ("cuda-sim" if is_for_gpu else "cpu")
    if target == "cpu":
        return Machine(target, cpu=cpu, threads=threads, tiles=tiles)
    return Machine(target, gpu=gpu or drawn_gpu, tiles="block_rows:8" * bool(tiles))

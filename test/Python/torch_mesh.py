"""A device mesh in one process, for tests of DTensors."""

from concurrent.futures import ThreadPoolExecutor

import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Replicate, init_device_mesh
from torch.testing._internal.distributed import multi_threaded_pg


def on_a_mesh(work):
    """Runs `work(mesh)` on each of 2 x 2 ranks, which are threads."""

    def rank(number):
        dist.init_process_group("threaded", rank=number, world_size=4, store=store)
        try:
            return work(init_device_mesh("cpu", (2, 2)))
        except BaseException as error:  # noqa: BLE001
            multi_threaded_pg.ProcessLocalGroup.exception_handle(error)
            return error
        finally:
            dist.destroy_process_group()

    store = dist.HashStore()
    multi_threaded_pg._install_threaded_pg()
    torch._C._distributed_c10d._set_thread_isolation_mode(True)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(rank, range(4)))
    finally:
        torch._C._distributed_c10d._set_thread_isolation_mode(False)
        multi_threaded_pg.ProcessLocalGroup.reset()
        multi_threaded_pg._uninstall_threaded_pg()
    for result in results:
        if isinstance(result, BaseException) and not isinstance(result, SystemExit):
            raise result
    return results


def spread(x, mesh, placements):
    return DTensor.from_local(x, mesh, [Replicate()] * 2).redistribute(placements=placements)

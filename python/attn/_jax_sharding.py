"""What JAX's types say about a mesh of devices, and how a call obeys it.

An axis of a mesh is of one of three kinds. Along an automatic axis, XLA gathers a call's operands
by itself. Along an explicit axis, an array's type says how it is split. Along a manual axis, that
is inside `jax.shard_map`, its type says whether it varies from device to device.
"""

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple

import jax
from jax.sharding import NamedSharding, PartitionSpec

# For each axis of an array, the explicit axes of the mesh that it is split over, or None.
Spec = Sequence[Any]
# A name for each axis of an array, as in an einsum.
Labels = Sequence[Hashable]


class _Axis(NamedTuple):
    operand: str
    label: Hashable
    size: int
    split: tuple[str, ...] | None


def get_spec(x: jax.Array) -> Spec:
    return tuple(jax.typeof(x).sharding.spec.partitions)


def reshard(x: jax.Array, spec: Spec, mesh: Any = None) -> jax.Array:
    mesh = mesh or jax.typeof(x).sharding.mesh
    if not mesh.explicit_axes:
        return x
    target = NamedSharding(mesh, PartitionSpec(*spec, *[None] * (x.ndim - len(spec))))
    return x if jax.typeof(x).sharding == target else jax.sharding.reshard(x, target)


def unify(arrays: Sequence[jax.Array]) -> list[jax.Array]:
    """The arrays whole along explicit axes, and all varying along the same manual axes.

    JAX differentiates both steps. The transpose of making a replicated array vary is a sum over
    the devices, which is what its gradient needs.
    """
    types = [jax.typeof(x) for x in arrays]
    mesh = _find_mesh(types)
    varying = [each.manual_axis_type.varying for each in types]
    needed = [axis for axis in mesh.manual_axes if any(axis in axes for axes in varying)]
    return [
        jax.lax.pcast(reshard(x, (), mesh), tuple(a for a in needed if a not in has), to="varying")
        for x, has in zip(arrays, varying, strict=True)
    ]


def make_type(shape: Sequence[int], dtype: Any, beside: Sequence[Any]) -> Any:
    """The type of a result whose operands have the types `beside`, which `unify` made alike."""
    return jax.core.ShapedArray(
        shape,
        dtype,
        sharding=NamedSharding(_find_mesh(beside), PartitionSpec()),
        manual_axis_type=beside[0].manual_axis_type,
    )


def call_on_shards(
    function: Callable[..., jax.Array],
    operands: dict[str, tuple[jax.Array, Labels]],
    result: Labels,
    parallel: Collection[Hashable],
) -> jax.Array:
    """Calls `function(**arrays)`, with a result that is split as the operands' like-named axes are.

    On an explicit mesh, each device works on its own part of the `parallel` axes, and only the
    other axes are gathered.
    """
    arrays = {name: x for name, (x, _) in operands.items()}
    mesh = _find_mesh([jax.typeof(x) for x in arrays.values()])
    if not mesh.explicit_axes:
        return function(**arrays)

    # An axis of size 1 is broadcast, so it has no part in a split.
    axes = [
        _Axis(name, None if size == 1 else label, size, (split,) if type(split) is str else split)
        for name, (x, labels) in operands.items()
        for label, size, split in zip(labels, x.shape, get_spec(x), strict=True)
    ]
    # The first operand to split an axis decides, and an axis of the mesh serves only once.
    splits: dict[Hashable, tuple[str, ...]] = {}
    for axis in axes:
        is_free = all(set(axis.split or ()).isdisjoint(taken) for taken in splits.values())
        if axis.split and axis.label in result and is_free:
            splits.setdefault(axis.label, axis.split)

    if mesh.manual_axes:
        # JAX cannot differentiate a `shard_map` inside another.
        out = function(**{name: reshard(x, (), mesh) for name, x in arrays.items()})
    else:
        local = {label: split for label, split in splits.items() if label in parallel}
        for axis in axes:
            if axis.size % math.prod(mesh.shape[each] for each in local.get(axis.label, ())):
                del local[axis.label]
        specs = {
            name: PartitionSpec(*(local.get(axis.label) for axis in axes if axis.operand == name))
            for name in arrays
        }
        out = jax.shard_map(
            lambda shards: function(**shards),
            mesh=mesh,
            in_specs=(specs,),
            out_specs=PartitionSpec(*map(local.get, result)),
        )({name: reshard(x, specs[name], mesh) for name, x in arrays.items()})
    return reshard(out, [splits.get(label) for label in result], mesh)


def _find_mesh(types: Sequence[Any]) -> Any:
    """Arrays may lie on a mesh that was never made the current one."""
    meshes = [jax.sharding.get_abstract_mesh(), *(each.sharding.mesh for each in types)]
    return next((mesh for mesh in meshes if not mesh.empty), meshes[0])

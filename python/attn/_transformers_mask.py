"""The masks of "attn": those of "eager", but not written out until a model looks at them.

Models add their masks to scores, slice them, and build biases in their type, so a mask has to be
the one that "eager" would get. Yet a kernel skips tiles only if it knows what is hidden.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.comptime import comptime
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only
from transformers.masking_utils import eager_mask, sdpa_mask
from transformers.utils.import_utils import is_tracing

from attn._core import Error

# What can be asked of a mask without its values.
_PROPERTIES = (
    "shape",
    "ndim",
    "dtype",
    "device",
    "layout",
    "requires_grad",
    "is_cuda",
    "is_nested",
)
_METADATA = (
    *(Tensor.size, Tensor.dim, Tensor.numel, Tensor.is_floating_point, torch.is_floating_point),
    *(Tensor.stride, Tensor.storage_offset, Tensor.is_contiguous, Tensor.is_inference),
    *(Tensor.requires_grad.__set__, Tensor.grad.__get__),
    *(getattr(Tensor, name).__get__ for name in _PROPERTIES),
)
# What torch.compile asks of each input. To write the mask out for these would have it compile again
# on every call.
_STORAGE = (
    *(Tensor._is_view, Tensor.untyped_storage, Tensor.is_conj, Tensor.is_neg, Tensor._base.__get__),
    *(getattr(Tensor, f"is_{kind}").__get__ for kind in ("leaf", "quantized", "sparse", "mkldnn")),
)
# What hooks and checkpointing do to every argument of a layer, mostly to no effect.
_MOVES = (Tensor.to, Tensor.contiguous, Tensor.detach)


class LazyMask(Tensor):  # type: ignore[misc]
    """0 where a query sees a key, and the least finite number elsewhere."""

    # A tensor of the mask's shape, type and device, which takes no memory.
    template: Tensor
    # Whether query i sees only the keys up to i.
    causal: bool
    # Or else the keys that each query sees, if not all.
    visible: Tensor | None
    # The queries that see no key, [B, 1, Q, 1], unless there are known to be none.
    blind: Tensor | None
    # Once a model has had these, it may have changed them, and the fields above no longer count.
    written: Tensor | None
    # The mask and the index, if this is a slice. The two share their values.
    source: "tuple[LazyMask, Any] | None"

    def write_out(self) -> Tensor:
        _check_unassigned(self)
        if self.written is None and self.source is not None:
            self.written = self.source[0].write_out()[self.source[1]]
        elif self.written is None:
            least = torch.finfo(self.dtype).min
            values = torch.zeros(self.shape, dtype=self.dtype, device=self.device)
            if self.causal:
                values.fill_(least).triu_(1)
            elif self.visible is not None:
                values.masked_fill_(~self.visible, least)
            self.written = values
        return self.written

    def get_structure(self, queries: int) -> tuple[bool, Tensor | None, Tensor | None]:
        """`causal`, `visible` and `blind`, or else the values in place of `visible`."""
        if self._is_written() or (self.causal and self.template.shape[2] != queries):
            return False, self.write_out(), None
        _check_unassigned(self)
        return self.causal, self.visible, self.blind

    def _is_written(self) -> bool:
        return self.written is not None or (
            self.source is not None and self.source[0]._is_written()
        )

    def _slice(self, index: Any) -> Tensor:
        template, shape = self.template[index], self.template.shape
        if template.shape == shape:
            return self
        visible = None if self.visible is None else self.visible[index]
        if self.causal:
            i, j = (torch.arange(size, device=template.device) for size in shape[2:])
            visible = j.expand(shape)[index] <= i[:, None].expand(shape)[index]
        return _wrap(template, False, visible, (self, index))

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _STORAGE:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        if func in _METADATA:
            with torch._C.DisableTorchFunctionSubclass():
                return func(getattr(args[0], "template", args[0]), *args[1:], **kwargs)
        if func in _MOVES and isinstance(args[0], cls) and args[0].written is None:
            template = args[0].template
            if func != Tensor.to or template.to(*args[1:], **kwargs) is template:
                return args[0]
        if func == Tensor.__getitem__ and isinstance(args[0], cls) and args[0].written is None:
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            if all(isinstance(x, slice) or x is ... for x in index):
                return args[0]._slice(index)
        args, kwargs = tree_map_only(cls, cls.write_out, (args, kwargs))
        return func(*args, **kwargs)


def make_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    **options: Any,
) -> Tensor | None:
    """A mask function for `AttentionMaskInterface`."""
    sizes = {"batch_size": batch_size, "q_length": q_length, "kv_length": kv_length}
    options |= sizes | {"q_offset": q_offset, "kv_offset": kv_offset}
    if torch.jit.is_tracing():
        return eager_mask(**options)
    # SDPA's function leaves out a mask that is plainly causal, but takes it for granted that the
    # first query lines up with the first key, or a lone query with the last.
    plain = options.get("allow_is_causal_skip", True)
    if isinstance(q_offset, int):
        plain = plain and q_offset - kv_offset == (kv_length - 1 if q_length == 1 else 0)
    visible = sdpa_mask(**options | {"allow_is_causal_skip": plain})
    if visible is None and options.get("allow_is_bidirectional_skip"):
        return eager_mask(**options)

    shape = (batch_size, 1, q_length, kv_length) if visible is None else visible.shape
    dtype, device = options.get("dtype", torch.float32), options.get("device", "cpu")
    # Code that reads past `__torch_function__` must not find a plausible mask.
    template = torch.full((), torch.nan, dtype=dtype, device=device).expand(shape)
    return _wrap(template, visible is None and q_length > 1, visible, None)


def _wrap(
    template: Tensor, causal: bool, visible: Tensor | None, source: tuple[LazyMask, Any] | None
) -> LazyMask:
    mask: LazyMask
    if torch.compiler.is_dynamo_compiling() or type(template) is Tensor:
        mask = template.as_subclass(LazyMask)
    else:
        # The fake tensors of torch.export cannot change their class.
        with _disable_current_modes():
            mask = torch.full((), torch.nan).as_subclass(LazyMask)
    mask.template, mask.causal, mask.visible = template, causal, visible
    mask.blind = None if visible is None else _find_blind(visible)
    mask.written, mask.source = None, source
    return mask


def _find_blind(visible: Tensor) -> Tensor | None:
    if is_tracing(visible) or visible.is_meta or not visible.numel():
        return ~visible.any(-1, keepdim=True)
    # On bytes, this is several times as fast as `any`.
    seeing = visible.view(torch.uint8).amax(-1, keepdim=True)
    return None if seeing.min().item() else seeing == 0


def _check_unassigned(mask: LazyMask) -> None:
    """torch.compile hides `mask[i] = x` from `__torch_function__`, so look for its trace."""
    if torch.compiler.is_dynamo_compiling():
        comptime(_check_while_compiling)


def _check_while_compiling(context: Any) -> None:
    mask = context.get_local("mask").as_fake()
    if not mask.is_inference() and mask._version:
        raise Error("under torch.compile, clone an attention mask before you assign to it")

"""PyTorch's transforms. Each takes a function and its float inputs, and gives a list of tensors."""

import torch
from torch import func
from torch.autograd import forward_ad, functional
from torch.utils.checkpoint import checkpoint


def direction(x):
    """Fixed weights of x's shape, which every float type holds exactly."""
    return ((torch.arange(x.numel()) * 7 % 11 - 4) / 4).view(x.shape).to(x.dtype)


def learned(inputs):
    return [x.detach().requires_grad_() for x in inputs]


def loss(f):
    def weighted(*inputs):
        out = f(*inputs)
        return (out * direction(out)).sum()

    return weighted


def gradient(f, inputs):
    return func.grad(loss(f), tuple(range(len(inputs))))


def over_first(f, inputs):
    """`f` on two versions of its first input, and the inputs for that."""
    in_dims = (1, *[None] * (len(inputs) - 1))
    mapped = torch.vmap(f, in_dims, randomness="different")
    return mapped, [torch.stack([inputs[0], inputs[0] / 2], 1), *inputs[1:]]


def call(f, inputs):
    return [f(*inputs)]


def backward(f, inputs):
    inputs = learned(inputs)
    out = f(*inputs)
    return [out, *torch.autograd.grad(out, inputs, direction(out))]


def double_backward(f, inputs):
    inputs = learned(inputs)
    first = torch.autograd.grad(loss(f)(*inputs), inputs[0], create_graph=True)[0]
    return torch.autograd.grad(first, inputs, direction(first))


def batched_gradients(f, inputs):
    inputs = learned(inputs)
    out = f(*inputs)
    seeds = torch.stack([direction(out), direction(out).flip(-1)])
    return torch.autograd.grad(out, inputs, seeds, is_grads_batched=True)


def jvp(f, inputs):
    return func.jvp(f, tuple(x.contiguous() for x in inputs), tuple(map(direction, inputs)))


def dual_backward(f, inputs):
    with forward_ad.dual_level():
        duals = [forward_ad.make_dual(x.contiguous(), direction(x)) for x in learned(inputs)]
        gradients = torch.autograd.grad(loss(f)(*duals), duals)
        return [forward_ad.unpack_dual(gradients[0]).tangent]


def of_two_factors(transform):
    """A Jacobian or a Hessian that is small whatever the inputs."""

    def apply(f, inputs):
        def scaled(factors):
            return loss(f)(inputs[0] * factors[0], inputs[1] * factors[1], *inputs[2:])

        return [transform(scaled, torch.tensor([1, 0.5], dtype=inputs[0].dtype))]

    return apply


TRANSFORMS = {
    "call": call,
    "backward": backward,
    "checkpoint": lambda f, x: backward(lambda *y: checkpoint(f, *y, use_reentrant=False), x),
    "functionalize": lambda f, x: call(func.functionalize(f), x),
    "vmap": lambda f, x: call(*over_first(f, x)),
    "backward of vmap": lambda f, x: backward(*over_first(f, x)),
    "grad of vmap": lambda f, x: gradient(*over_first(f, x))(*over_first(f, x)[1]),
    "vmap of grad": lambda f, x: call(*over_first(gradient(f, x), x))[0],
    "batched gradients": batched_gradients,
    "double backward": double_backward,
    "jvp": jvp,
    "jvp of vmap": lambda f, x: jvp(*over_first(f, x)),
    "backward of jvp": lambda f, x: backward(lambda *y: jvp(f, y)[1], x),
    "dual backward": dual_backward,
    "hessian": of_two_factors(lambda f, x: func.hessian(f)(x)),
    "jacfwd of jacfwd": of_two_factors(lambda f, x: func.jacfwd(func.jacfwd(f))(x)),
    "jacrev of jacrev": of_two_factors(lambda f, x: func.jacrev(func.jacrev(f))(x)),
    "vectorized hessian": of_two_factors(lambda f, x: functional.hessian(f, x, vectorize=True)),
    "vectorized forward jacobian": of_two_factors(
        lambda f, x: functional.jacobian(f, x, vectorize=True, strategy="forward-mode")
    ),
}

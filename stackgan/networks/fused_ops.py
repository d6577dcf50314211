"""Faster equivalents of a frozen MobileNet's layers."""

from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


class _DepthwiseConv(torch.autograd.Function):
    """A frozen depthwise convolution whose input gradient is another forward convolution.

    oneDNN's backward kernel for these is several times slower than its forward kernel.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(weight)
        ctx.stride = stride
        return F.conv2d(x, weight, bias, stride, weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        (weight,) = ctx.saved_tensors
        if ctx.stride == 2:  # insert zeros at the positions that the stride skipped
            batch_size, channels, height, width = grad.shape
            cells = grad.permute(0, 2, 3, 1)[:, :, None, :, None]
            cells = F.pad(cells, (0, 0, 0, 1, 0, 0, 0, 1))
            grad = cells.reshape(batch_size, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)
        grad = grad.contiguous(memory_format=torch.channels_last)
        padding = weight.shape[-1] // 2
        input_grad = F.conv2d(grad, weight.flip(2, 3), padding=padding, groups=len(weight))
        return input_grad, None, None, None


class _ArithmeticReLU(torch.autograd.Function):
    """ReLU whose gradient avoids a Boolean mask, which is slow when compiled for a CPU."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y = x.relu()
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (y,) = ctx.saved_tensors
        return grad * (y * 1e30).clamp(max=1)


class CompiledReLU(nn.Module):
    """ReLU, in the form that is faster in the current mode: compiled or eager."""

    def forward(self, x: Tensor) -> Tensor:
        return _ArithmeticReLU.apply(x) if torch.compiler.is_compiling() else x.relu()


class FrozenConv(nn.Module):
    """The convolution `conv`, fused with the BatchNorm `norm` if that is not None."""

    weight: Tensor
    bias: Tensor

    def __init__(self, conv: Any, norm: Any) -> None:
        super().__init__()
        weight, bias = conv.weight, conv.bias
        if norm is not None:
            statistics = norm.running_mean, norm.running_var, norm.eps
            weight, bias = fuse_conv_bn_weights(weight, bias, *statistics, norm.weight, norm.bias)
        self.register_buffer("weight", weight.data)
        self.register_buffer("bias", bias.data)
        self.stride = conv.stride[0]
        self.is_depthwise = conv.groups > 1

    def forward(self, x: Tensor) -> Tensor:
        if self.is_depthwise:
            return _DepthwiseConv.apply(x, self.weight, self.bias, self.stride)
        kernel_size = self.weight.shape[-1]
        if kernel_size == 1:
            pixels = F.linear(x.permute(0, 2, 3, 1), self.weight.flatten(1), self.bias)
            return pixels.permute(0, 3, 1, 2)
        return F.conv2d(x, self.weight, self.bias, self.stride, kernel_size // 2)


def fuse_batch_norms(module: nn.Module) -> None:
    """Replace the convolutions and BatchNorms in the timm `module` with `FrozenConv`s, in place.

    timm registers each BatchNorm, with its activation, directly after its convolution.
    """
    children: list[Any] = list(module.named_children())
    for (name, child), (next_name, next_child) in pairwise(children):
        if not isinstance(child, nn.Conv2d):
            continue
        norm = next_child if isinstance(next_child, nn.BatchNorm2d) else None
        setattr(module, name, FrozenConv(child, norm))
        if norm is not None:
            activation = CompiledReLU() if isinstance(norm.act, nn.ReLU) else norm.act
            setattr(module, next_name, activation)
    for child in module.children():
        if hasattr(child, "inplace"):  # on a view, in-place makes autograd copy the whole map
            child.inplace = False  # type: ignore[assignment]
        fuse_batch_norms(child)

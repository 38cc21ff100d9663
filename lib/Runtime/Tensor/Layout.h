#ifndef ATTN_RUNTIME_TENSOR_LAYOUT_H
#define ATTN_RUNTIME_TENSOR_LAYOUT_H

#include "attn/Tensor.h"

namespace attn {

/// The size of a tensor with no gaps. Throws if no tensor has this shape.
int64_t rowMajorBytes(DType type, Tensor::Dims shape);

void setRowMajorStrides(Tensor::Dims shape, int64_t *strides);

/// Throws unless there is a stride for each axis and every offset is in range.
void checkStrides(Tensor::Dims shape, Tensor::Dims strides);

/// All that lies between a tensor's lowest byte and its highest.
std::span<std::byte> getFootprint(const Tensor &tensor);

/// Whether two tensors have a byte in common. Interleaved views have none.
bool overlap(const Tensor &a, const Tensor &b);

/// Whether two indices lead to the same element.
bool overlapsItself(const Tensor &tensor);

/// Whether every index leads to the same element of both tensors.
bool isSameView(const Tensor &a, const Tensor &b);

} // namespace attn

#endif // ATTN_RUNTIME_TENSOR_LAYOUT_H

// The half of the C API that needs no compiler.

#include "Runtime/CAPI.h"

#include "Runtime/Binding/Binding.h"

#include <algorithm>

namespace attn::capi {

static_assert(ATTN_BOOL == static_cast<int>(DType::Bool) &&
              ATTN_I64 == static_cast<int>(DType::I64));

static thread_local std::string lastError;

void setLastError(const char *message) noexcept {
  try {
    lastError = message;
  } catch (const std::bad_alloc &) {
    lastError = "out of memory"; // Short enough to need none.
  }
}

void requireZeros(std::span<const int64_t> reserved, std::string_view owner) {
  if (std::ranges::any_of(reserved, std::identity()))
    fail("the reserved fields of {} must be zero", owner);
}

static const Kernel &unwrap(const attn_kernel *kernel) {
  return notNull(kernel, "the kernel")->kernel;
}

static Tensor convert(const attn_tensor &view) {
  if (view.type < ATTN_F32 || view.type > ATTN_I64)
    fail("there is no element type {}", view.type);
  if (view.rank < 0)
    fail("a tensor cannot have {} axes", view.rank);
  auto rank = static_cast<size_t>(view.rank);
  Tensor tensor(
      view.data, static_cast<DType>(view.type),
      Tensor::Dims(rank ? notNull(view.shape, "a tensor's shape") : nullptr,
                   rank),
      Tensor::Dims(view.strides, view.strides ? rank : 0));
  return view.device == ATTN_HOST ? tensor
                                  : tensor.onGPU(view.device - ATTN_GPU);
}

static Resources convert(const attn_resources *given) {
  if (!given)
    return {};
  requireZeros(given->reserved, "attn_resources");
  return {given->workspace, given->workspace_bytes, given->stream, given->pool};
}

/// The inputs and the results, valid until this thread converts others.
static std::pair<Arguments, Arguments> convert(const attn_tensor *inputs,
                                               size_t inputCount,
                                               const attn_tensor *results,
                                               size_t resultCount) {
  thread_local std::vector<Argument> all;
  all.clear();
  for (size_t i = 0; i < inputCount; ++i)
    all.emplace_back(convert(notNull(inputs, "the list of inputs")[i]));
  for (size_t i = 0; i < resultCount; ++i)
    all.emplace_back(convert(notNull(results, "the list of results")[i]));
  std::span<const Argument> list = all;
  return {list.first(inputCount), list.last(resultCount)};
}

static const char *getName(const std::vector<Signature::Parameter> &list,
                           size_t position) {
  return position < list.size() ? list[position].name.c_str() : nullptr;
}

} // namespace attn::capi

using namespace attn;
using namespace attn::capi;

// NOLINTBEGIN(readability-identifier-naming): C's names.

const char *attn_last_error() { return lastError.c_str(); }

const char *attn_version() { return ATTN_VERSION; }

void attn_free(attn_kernel *kernel) { delete kernel; }

const char *attn_input_name(const attn_kernel *kernel, size_t position) {
  return kernel ? getName(kernel->kernel.signature().inputs, position)
                : nullptr;
}

const char *attn_result_name(const attn_kernel *kernel, size_t position) {
  return kernel ? getName(kernel->kernel.signature().results, position)
                : nullptr;
}

int attn_run(const attn_kernel *kernel, const attn_tensor *inputs,
             size_t input_count, const attn_tensor *results,
             size_t result_count, const attn_resources *resources) {
  return guard([&] {
    auto [in, out] = convert(inputs, input_count, results, result_count);
    unwrap(kernel).run(in, out, convert(resources));
  });
}

int attn_describe_result(const attn_kernel *kernel, const attn_tensor *inputs,
                         size_t input_count, size_t position, int32_t *type,
                         int32_t *rank, int64_t shape[ATTN_MAX_RANK]) {
  return guard([&] {
    const Signature &signature = unwrap(kernel).signature();
    if (position >= signature.results.size())
      fail("there is no result {}; the kernel has {}", position,
           signature.results.size());
    TensorList tensors;
    orderArguments(signature, convert(inputs, input_count, nullptr, 0).first,
                   {}, tensors);
    Binding binding(signature, tensors);
    const Binding::Description &result =
        binding.describe(signature.inputs.size() + position);
    *notNull(type, "type") = static_cast<int32_t>(result.type);
    *notNull(rank, "rank") = static_cast<int32_t>(result.shape.size());
    std::ranges::copy(result.shape, notNull(shape, "shape"));
  });
}

int attn_measure_workspace(const attn_kernel *kernel, const attn_tensor *inputs,
                           size_t input_count, const attn_tensor *results,
                           size_t result_count, const attn_resources *resources,
                           int64_t *bytes) {
  return guard([&] {
    auto [in, out] = convert(inputs, input_count, results, result_count);
    *notNull(bytes, "bytes") =
        unwrap(kernel).workspaceBytes(in, out, convert(resources));
  });
}

int attn_wait(const attn_kernel *kernel, void *stream) {
  return guard([&] { unwrap(kernel).wait(stream); });
}

// NOLINTEND(readability-identifier-naming)

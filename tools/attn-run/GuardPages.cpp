// Sanitizers do not see into generated code, but the processor does.

#include "GuardPages.h"

#include "Elements.h"
#include "Runtime/Binding/Binding.h"
#include "Runtime/Fail.h"
#include "Runtime/MemoryLimit.h"
#include "Runtime/Tensor/Layout.h"

#include <algorithm>
#include <cstring>
#include <llvm/Support/MathExtras.h>
#include <sys/mman.h>
#include <unistd.h>

namespace attn::run {
namespace {

enum class Side : uint8_t { Start, End };

Tensor allocateGuarded(DType type, Tensor::Dims shape, Side side) {
  // Wide enough that a stray row, and not just a stray lane, lands in it.
  constexpr size_t guard = 1 << 20;
  size_t bytes = rowMajorBytes(type, shape);
  size_t usable = llvm::alignTo(bytes, sysconf(_SC_PAGESIZE));
  requireMemory(static_cast<int64_t>(usable));
  size_t total = guard + usable + guard;
  void *mapping =
      mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *start = static_cast<char *>(mapping) + guard;
  if (mapping == MAP_FAILED || mprotect(start, usable, PROT_READ | PROT_WRITE))
    fail("out of memory: cannot allocate {} bytes", bytes);
  std::memset(start, 0xff, usable);
  return {side == Side::Start ? start : start + usable - bytes, type, shape,
          Tensor::Dims(),
          std::shared_ptr<void>(mapping, [=](void *at) { munmap(at, total); })};
}

Results call(const Kernel &kernel, Arguments inputs, Arguments inPlace,
             Side side) {
  const Signature &signature = kernel.signature();
  TensorList tensors;
  orderArguments(signature, inputs, inPlace, tensors);
  Binding binding(signature, tensors);
  auto allocate = [&](size_t position) {
    const Binding::Description &wanted = binding.describe(position);
    return allocateGuarded(wanted.type, wanted.shape, side);
  };

  std::vector<Argument> copies, results;
  for (size_t i = 0; i < signature.inputs.size(); ++i)
    std::ranges::copy(
        getBytes(*tensors[i]),
        getBytes(copies.emplace_back(allocate(i)).tensor).begin());
  for (const Signature::Parameter &result : signature.results) {
    size_t position = copies.size() + results.size();
    results.emplace_back(tensors[position] && result.updates
                             ? copies[*result.updates].tensor
                             : allocate(position));
  }

  int64_t bytes = kernel.workspaceBytes(copies, results);
  if (bytes < 0)
    return kernel(copies, results); // To be refused.
  bytes = llvm::alignToPowerOf2(bytes, ATTN_WORKSPACE_ALIGNMENT);
  Tensor workspace = allocateGuarded(DType::U8, {bytes}, side);
  return kernel(copies, results,
                {.workspace = workspace.data(), .workspaceBytes = bytes});
}

} // namespace

Results callBesideGuardPages(const Kernel &kernel, Arguments inputs,
                             Arguments inPlace) {
  call(kernel, inputs, inPlace, Side::Start);
  return call(kernel, inputs, inPlace, Side::End);
}

} // namespace attn::run

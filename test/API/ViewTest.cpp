#include "API/Window.h"

#include <sys/mman.h>
#include <unistd.h>

namespace attn::test {
namespace {

constexpr int64_t heads = 3, tokens = 67, size = 20;
constexpr int64_t count = heads * tokens * size;

class View : public OnEachTarget {
protected:
  /// A [heads, tokens, size] view of random memory of its own, which extends
  /// well to both sides.
  static Tensor make(Tensor::Dims strides) {
    Tensor memory = makeRandom({8 * count});
    return {memory.data<float>() + 3 * count,
            {heads, tokens, size},
            strides,
            std::make_shared<Tensor>(memory)};
  }

  /// Runs with each input, and the result if it can be, laid out this way.
  void checkStrides(Tensor::Dims strides, bool isWritable = true) {
    in.q = make(strides);
    in.k = make(strides);
    in.v = make(strides);
    check(isWritable ? make(strides) : makeRandom(in.q.shape()));
  }

  void check(const Tensor &out) {
    kernel.run({in.q, in.k, in.v, in.width}, {out});
    in.expectAnswer(out);
  }

  Window in{heads, tokens, size};
};
INSTANTIATE_ON_EACH_TARGET(View);

TEST_P(View, Transposed) {
  checkStrides({size, heads * size, 1});
  checkStrides({tokens * size, 1, tokens});
}

TEST_P(View, Sliced) {
  checkStrides({(tokens + 5) * (size + 3), size + 3, 1});
  checkStrides({2 * tokens * size, 2 * size, 2});
}

TEST_P(View, Broadcast) {
  checkStrides({0, size, 1}, /*isWritable=*/false);
  checkStrides({tokens, 1, 0}, /*isWritable=*/false);
}

TEST_P(View, Reversed) {
  checkStrides({tokens * size, -size, 1});
  checkStrides({-tokens * size, size, -1});
}

TEST_P(View, PackedInOneBuffer) {
  Tensor packed = makeRandom({tokens, 4, heads, size});
  auto part = [&](int64_t index) {
    return Tensor(packed.data<float>() + index * heads * size, in.q.shape(),
                  {size, 4 * heads * size, 1});
  };
  in.q = part(0);
  in.k = part(1);
  in.v = part(2);
  check(part(3));
}

TEST_P(View, Unaligned) {
  for (int64_t offset : {4, 1}) {
    Tensor out = makeRandom(in.q.shape());
    for (Tensor *tensor : {&in.q, &in.k, &in.v, &out}) {
      auto memory = std::make_shared<std::vector<char>>(4 * count + offset);
      void *start = std::memcpy(&(*memory)[offset], tensor->data(), 4 * count);
      *tensor = Tensor(start, DType::F32, tensor->shape(), {}, memory);
    }
    check(out);
  }
}

/// A copy that has an unreadable page just before its start or after its end.
Tensor besideGuardPage(const Tensor &tensor, bool atEnd) {
  auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  size_t bytes = 4 * count, usable = (bytes + page - 1) / page * page;
  size_t total = usable + 2 * page;
  std::shared_ptr<void> mapping(
      mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
      [total](void *address) { munmap(address, total); });
  char *start = static_cast<char *>(mapping.get()) + page;
  mprotect(start, usable, PROT_READ | PROT_WRITE);
  void *data =
      std::memcpy(atEnd ? start + usable - bytes : start, tensor.data(), bytes);
  return {data, DType::F32, tensor.shape(), {}, mapping};
}

TEST_P(View, BesideGuardPages) {
  for (bool atEnd : {true, false}) {
    for (Tensor *tensor : {&in.q, &in.k, &in.v})
      *tensor = besideGuardPage(*tensor, atEnd);
    check(besideGuardPage(in.q, atEnd));
  }
}

} // namespace
} // namespace attn::test

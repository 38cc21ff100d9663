// A decoding loop with a KV cache. One kernel reads the prompt and then a token
// at a time. It updates the caches in place and skips their unused part.

#include "attend.h"
#include "check.h"

/// A view of `count` tokens of every head.
static attn::Tensor part(const attn::Tensor &x, int first, int count) {
  return {x.data<float>() + first * features,
          {heads, count, features},
          x.strides()};
}

int main() {
  // In a model, each token's q, k and v would follow from the last one's out.
  attn::Tensor q = makeUp(1), k = makeUp(2), v = makeUp(3);
  auto out = attn::Tensor::empty(attn::DType::F32, q.shape());

  // Slots past the length have no influence, so they need not be cleared.
  constexpr int capacity = 4096, prompt = 40;
  auto keys = attn::Tensor::empty(q.type(), {heads, capacity, features});
  auto values = attn::Tensor::empty(q.type(), keys.shape());

  for (int length = 0, count = prompt; length < tokens; count = 1) {
    attend(part(q, length, count), part(k, length, count),
           part(v, length, count), length, keys, values,
           // The results. Passing the caches again updates them in place.
           part(out, length, count), keys, values);
    length += count;
  }
  return check(q, k, v, tokens, out);
}

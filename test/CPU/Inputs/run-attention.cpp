// Runs the code of attention.mlir with D = E = 24 and compares it with plain
// loops. It needs no C library, so that it links for any processor.

#include "attn/abi.h"

extern "C" {
int64_t workspaceBytes(const attn_call *call) asm("attend.workspace_bytes");
void run(const attn_call *call) asm("attend.run");
int check();
}

namespace {

constexpr int64_t queries = 131, keys = 200, size = 24;
float q[queries][size], k[keys][size], v[keys][size], out[queries][size];
alignas(ATTN_WORKSPACE_ALIGNMENT) char workspace[1 << 20];

template <int64_t Rows>
attn_view fill(float (&tensor)[Rows][size]) {
  static uint32_t state = 1;
  for (auto &row : tensor) {
    for (float &element : row) {
      state = state * 1664525 + 1013904223;
      element = static_cast<float>(state >> 8) / (1 << 23) - 1;
    }
  }
  return {tensor, {size, 1}};
}

double exponential(double x) {
  double result = 1 + x / 0x1p30;
  for (int i = 0; i < 30; ++i)
    result *= result;
  return result;
}

bool isRight(int64_t query, int64_t e) {
  double sum = 0, total = 0;
  for (int64_t key = 0; key <= query; ++key) {
    double score = 0;
    for (int64_t d = 0; d < size; ++d)
      score += q[query][d] * k[key][d];
    sum += exponential(score) * v[key][e];
    total += exponential(score);
  }
  return __builtin_fabs(sum / total - out[query][e]) < 1e-5;
}

} // namespace

int check() {
  static const int64_t sizes[] = {queries, size, keys, size};
  static attn_view tensors[4];
  tensors[0] = fill(q);
  tensors[1] = fill(k);
  tensors[2] = fill(v);
  tensors[3] = fill(out);
  int64_t failedCheck = 0;
  auto launch = [](const attn_call *call, attn_task task, int64_t count) {
    for (int64_t number = 0; number < count; ++number)
      task(call, number, 0);
  };
  attn_call call{sizes, tensors, workspace, 1, launch, &failedCheck};
  if (workspaceBytes(&call) > int64_t{sizeof(workspace)})
    return 2;
  run(&call);
  for (int64_t query = 0; query < queries; ++query)
    for (int64_t e = 0; e < size; ++e)
      if (!isRight(query, e))
        return 1;
  return 0;
}

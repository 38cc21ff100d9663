#include "awkward.h"
#include "window.h"

int callWindowFromC(const int64_t *shape, float *q, float *k, float *v,
                    int width, float *out) {
  attn_tensor query = {q, ATTN_F32, 3, shape, NULL, ATTN_HOST};
  attn_tensor key = query, value = query, result = query;
  key.data = k;
  value.data = v;
  result.data = out;
  return window(query, key, value, width, result, NULL);
}

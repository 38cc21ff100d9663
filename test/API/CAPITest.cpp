#include "API/Window.h"

#include <attn/c.h>

namespace attn::test {
namespace {

using testing::HasSubstr;

attn_tensor view(const Tensor &tensor) {
  return {tensor.data(),
          static_cast<int32_t>(tensor.type()),
          static_cast<int32_t>(tensor.rank()),
          tensor.shape().data(),
          tensor.strides().data(),
          ATTN_HOST};
}

class CAPI : public testing::Test {
protected:
  ~CAPI() override { attn_free(kernel); }
  const char *getFailure(const attn_resources *resources = nullptr) {
    EXPECT_EQ(attn_run(kernel, inputs, 4, &result, 1, resources), ATTN_ERROR);
    return attn_last_error();
  }

  attn_kernel *kernel = attn_compile(std::string(windowSpec).c_str(), nullptr);
  Window in{2, 100, 8};
  Tensor width = in.width, out = makeRandom(in.q.shape());
  attn_tensor inputs[4] = {view(in.q), view(in.k), view(in.v), view(width)};
  attn_tensor result = view(out);
};

TEST_F(CAPI, DescribesAKernel) {
  EXPECT_STREQ(attn_input_name(kernel, 3), "width");
  EXPECT_STREQ(attn_result_name(kernel, 0), "out");
  EXPECT_EQ(attn_result_name(kernel, 1), nullptr);
  int32_t type = -1, rank = -1;
  int64_t shape[ATTN_MAX_RANK];
  ASSERT_EQ(attn_describe_result(kernel, inputs, 4, 0, &type, &rank, shape),
            ATTN_OK);
  EXPECT_EQ(type, ATTN_F32);
  EXPECT_THAT(std::vector(shape, shape + rank),
              testing::ElementsAre(2, 100, 8));
}

TEST_F(CAPI, RunsInTheCallersWorkspace) {
  attn_resources resources = {};
  ASSERT_EQ(attn_measure_workspace(kernel, inputs, 4, &result, 1, &resources,
                                   &resources.workspace_bytes),
            ATTN_OK);
  Tensor memory = Tensor::empty(DType::U8, {resources.workspace_bytes});
  resources.workspace = memory.data();
  ASSERT_EQ(attn_run(kernel, inputs, 4, &result, 1, &resources), ATTN_OK);
  in.expectAnswer(out);
  --resources.workspace_bytes;
  EXPECT_THAT(getFailure(&resources), HasSubstr("workspace"));
}

TEST_F(CAPI, Differentiates) {
  const char *names[] = {"v", "width"};
  attn_kernel *gradient = attn_gradient(kernel, names, 1);
  EXPECT_STREQ(attn_input_name(gradient, 4), "d_out");
  EXPECT_STREQ(attn_result_name(gradient, 1), "d_v");
  attn_free(gradient);
  EXPECT_EQ(attn_gradient(kernel, names, 2), nullptr);
  EXPECT_THAT(attn_last_error(), HasSubstr("width"));
}

TEST_F(CAPI, ReportsBadCalls) {
  attn_resources resources = {};
  resources.reserved[3] = 1;
  EXPECT_THAT(getFailure(&resources), HasSubstr("must be zero"));
  const int64_t shorter[] = {2, 99, 8};
  inputs[2].shape = shorter;
  EXPECT_STREQ(getFailure(), "q has T = 100 but v has T = 99");
  inputs[2].shape = nullptr;
  EXPECT_STREQ(getFailure(), "a tensor's shape is null");
  inputs[0].type = 9;
  EXPECT_STREQ(getFailure(), "there is no element type 9");
  EXPECT_EQ(attn_run(nullptr, nullptr, 0, nullptr, 0, nullptr), ATTN_ERROR);
  EXPECT_STREQ(attn_last_error(), "the kernel is null");
}

TEST_F(CAPI, ReportsBadSpecs) {
  EXPECT_EQ(attn_compile("attn.graph", nullptr), nullptr);
  EXPECT_THAT(attn_last_error(), HasSubstr("<spec>:1:"));
  attn_options options = {};
  options.threads = -1;
  EXPECT_EQ(attn_compile_file("examples/dense.mlir", &options), nullptr);
  EXPECT_THAT(attn_last_error(), HasSubstr("number of threads"));
}

} // namespace
} // namespace attn::test

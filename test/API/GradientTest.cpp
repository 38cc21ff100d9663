#include "Window.h"

namespace attn::test {
namespace {

using Names = std::vector<std::string>;

TEST(Gradient, HasAnOrdinarySignature) {
  Kernel step = compile(windowSpec).gradient({.wrt = {"v", "q"}});
  EXPECT_EQ(step.inputNames(), (Names{"q", "k", "v", "width", "d_out"}));
  EXPECT_EQ(step.resultNames(), (Names{"out", "d_q", "d_v"}));
  EXPECT_EQ(compile(step.text()).resultNames(), step.resultNames());
  EXPECT_EQ(step.tangent({.of = {"d_q"}}).resultNames().back(), "t_d_q");
}

TEST(Gradient, APairGivesWhatOneKernelDoes) {
  Window layer(2, 150, 8);
  Tensor dOut = makeRandom(layer.q.shape());
  Kernel kernel = compile(windowSpec);
  Results whole = kernel.gradient()(layer.q, layer.k, layer.v, 20, dOut);

  TrainingPair pair = kernel.trainingPair();
  Results saved = pair.forward(layer.q, layer.k, layer.v, 20);
  std::vector<Argument> arguments{{"q", layer.q},
                                  {"k", layer.k},
                                  {"v", layer.v},
                                  {"width", 20},
                                  {"d_out", dOut}};
  for (const auto &[name, tensor] : saved)
    if (name != "out")
      arguments.emplace_back(name, tensor);
  Results gradients = pair.backward(arguments);
  ASSERT_EQ(gradients.size(), 3U);
  for (const auto &[name, tensor] : gradients)
    EXPECT_EQ(toVector(tensor), toVector(whole[name])) << name;
}

TEST(Gradient, RefusesWhatHasNone) {
  Kernel kernel = compile(windowSpec);
  EXPECT_ERROR(kernel.gradient({.wrt = {"width"}}), "'width' is an integer");
  EXPECT_ERROR(kernel.tangent({.of = {"lse"}}), "no result named 'lse'");
}

} // namespace
} // namespace attn::test

#include "Runtime/Binding/Binding.h"

#include "Runtime/Symbols.h"
#include "Support/Errors.h"

namespace attn {
namespace {

using Axis = Signature::Axis;
using Parameter = Signature::Parameter;
using testing::ElementsAre;

Parameter declare(std::string name, std::initializer_list<SizeExpr> sizes,
                  std::optional<DType> type = {}) {
  Parameter parameter{std::move(name), type, {}};
  for (const SizeExpr &size : sizes)
    parameter.axes.push_back({size});
  return parameter;
}

Parameter broadcasting(Parameter parameter) {
  for (Axis &axis : parameter.axes)
    axis.mayBroadcast = true;
  return parameter;
}

Tensor make(Tensor::Dims shape, DType type = DType::F32) {
  return Tensor::empty(type, shape);
}

class BindingTest : public testing::Test {
protected:
  void define(std::vector<Parameter> inputs, std::vector<Parameter> results) {
    signature = {};
    std::set<std::string> symbols;
    for (const Parameter &input : inputs)
      for (const Axis &axis : input.axes)
        symbols.merge(axis.size.symbols());
    signature.inputs = std::move(inputs);
    signature.results = std::move(results);
    signature.sizes.assign(symbols.begin(), symbols.end());
  }

  void defineAttention() {
    define({declare("q", {h, d}), declare("k", {g, t, d}),
            declare("v", {g, t, d})},
           {declare("out", {h, d})});
    signature.featureSizes = {"D"};
    signature.requirements = {{h / g, "the einsum %s"}};
  }

  /// Binds as a call would, and keeps the results.
  Specialization bind(Arguments inputs, Arguments given = {}) {
    TensorList tensors;
    orderArguments(signature, inputs, given, tensors);
    binding.emplace(signature, tensors);
    EXPECT_TRUE(binding->fits(tensors));
    results.clear();
    results.reserve(signature.results.size());
    for (size_t i = signature.inputs.size(); i < tensors.size(); ++i)
      tensors[i] = &results.emplace_back(tensors[i] ? *tensors[i]
                                                    : binding->allocate(i));
    call = binding->attach(signature, tensors);
    return binding->getSpecialization();
  }

  std::vector<int64_t> getSizes(size_t count) const {
    return {call.sizes, call.sizes + count};
  }
  std::vector<int64_t> getStrides(size_t tensor, size_t rank) const {
    return {call.tensors[tensor].strides, call.tensors[tensor].strides + rank};
  }

  Signature signature;
  std::optional<Binding> binding;
  std::vector<Tensor> results;
  attn_call call = {};
};

TEST_F(BindingTest, MatchesArgumentsByNameOrPosition) {
  defineAttention();
  Tensor q = make({6, 8}), k = make({2, 5, 8}), v = make({2, 5, 8});
  bind({q, {"v", v}, {"k", k}});
  EXPECT_EQ(call.tensors[1].data, k.data());
  EXPECT_EQ(call.tensors[2].data, v.data());
  EXPECT_THAT(getSizes(4), ElementsAre(8, 2, 6, 5)); // D, G, H, T

  EXPECT_ERROR(bind({q, k}), "the input v is missing; the inputs are q, k, v");
  EXPECT_ERROR(bind({q, k, {"w", v}}),
               "there is no input named 'w'; the inputs are q, k, v");
  EXPECT_ERROR(bind({q, k, v, v}), "4 inputs were given");
  EXPECT_ERROR(bind({q, k, {"k", v}}), "the input k was given twice");
}

TEST_F(BindingTest, NamesBothSidesOfAMismatch) {
  defineAttention();
  Tensor q = make({6, 8}), k = make({2, 37, 8}), four = make({4, 5, 8});
  EXPECT_ERROR(bind({q, k, make({2, 36, 8})}), "k has T = 37 but v has T = 36");
  EXPECT_ERROR(bind({q, four, four}),
               "H = 6 (from q) is not a multiple of G = 4 (from k)");
  EXPECT_ERROR(bind({q, k, q}),
               "v must have 3 axes, [G, T, D], but has shape [6, 8]");
  EXPECT_ERROR(bind({q, k, k}, {make({6, 9})}),
               "q has D = 8 but out has D = 9");
}

TEST_F(BindingTest, SolvesLinearAxesInAnyOrder) {
  define({declare("tokens", {1 + x * y}), declare("table", {2 * x})},
         {declare("out", {x + y})});
  bind({make({36}), make({10})});
  EXPECT_THAT(getSizes(2), ElementsAre(5, 7));
  EXPECT_EQ(results[0].shape()[0], 12);
  bind({make({1}), make({0})}); // Any Y would do.

  EXPECT_ERROR(bind({make({36}), make({9})}),
               "table has 2*X = 9, which no size X gives");
  EXPECT_ERROR(bind({make({37}), make({10})}),
               "tokens has X*Y + 1 = 37, which no size Y gives with X = 5 "
               "(from table)");
}

TEST_F(BindingTest, SolvesADivisor) {
  define({declare("a", {h}), declare("b", {h / g})}, {});
  bind({make({12}), make({4})});
  EXPECT_THAT(getSizes(2), ElementsAre(3, 12));
}

TEST_F(BindingTest, ChecksDerivedSizes) {
  define({declare("a", {x, y}), declare("b", {x + y - 1})}, {});
  EXPECT_ERROR(bind({make({3, 9}), make({10})}),
               "b has an axis of 10 where it must have X + Y - 1 = 11, with "
               "X = 3 (from a) and Y = 9 (from a)");
  signature.requirements = {{x - 2, "the slice %tail"}};
  EXPECT_ERROR(bind({make({1, 1}), make({1})}),
               "the slice %tail needs a negative size, X - 2 = -1");

  define({declare("a", {x * x})}, {});
  EXPECT_ERROR(bind({make({4})}), "do not determine X");
  define({declare("a", {x})}, {declare("out", {x * x * x * x})});
  EXPECT_ERROR(bind({make({1 << 20})}), "overflows");
}

TEST_F(BindingTest, BroadcastsAxesOfOne) {
  define({broadcasting(declare("mask", {h, t})), declare("a", {t})}, {});
  EXPECT_TRUE(bind({make({1, 5}), make({5})}).tensors[0].contiguous);
  EXPECT_THAT(getSizes(2), ElementsAre(1, 5));
  EXPECT_THAT(getStrides(0, 2), ElementsAre(0, 1));

  EXPECT_FALSE(bind({make({3, 1}), make({5})}).tensors[0].contiguous);
  EXPECT_THAT(getStrides(0, 2), ElementsAre(1, 0));
  EXPECT_TRUE(bind({make({3, 1}), make({1})}).tensors[0].contiguous);
  EXPECT_ERROR(bind({make({3, 2}), make({5})}),
               "mask has T = 2 but a has T = 5");
}

TEST_F(BindingTest, ExpandsLeadingAxes) {
  define({broadcasting(declare("mask", {dots, t})), declare("a", {dots, t})},
         {declare("out", {dots})});
  EXPECT_EQ(bind({make({1, 3, 5}), make({2, 3, 5})}).leadingRank, 2);
  EXPECT_THAT(getSizes(4), ElementsAre(6, 5, 2, 3));
  EXPECT_THAT(getStrides(0, 3), ElementsAre(0, 5, 1));
  EXPECT_EQ(results[0].rank(), 2U);

  EXPECT_EQ(bind({make({5}), make({5})}).leadingRank, 0);
  EXPECT_THAT(getSizes(2), ElementsAre(1, 5));
  EXPECT_ERROR(bind({make({4, 5}), make({2, 5})}),
               "mask has leading axis 0 = 4 but a has leading axis 0 = 2");
  EXPECT_ERROR(bind({make({5}), make({2, 5})}), "a must have 1 axis");
}

TEST_F(BindingTest, TakesTypesFromTheCall) {
  define({declare("n", {}, DType::I32), declare("a", {}), declare("b", {}),
          declare("flag", {}, DType::Bool)},
         {declare("out", {}), declare("lse", {}, DType::F32),
          declare("new_b", {})});
  signature.results[2].updates = 2;
  bind({1, make({}, DType::BF16), make({}, DType::F16), true});
  EXPECT_EQ(results[0].type(), DType::BF16);
  EXPECT_EQ(results[1].type(), DType::F32);
  EXPECT_EQ(results[2].type(), DType::F16);
  EXPECT_EQ(bind({1LL, 2.0, 2.0F, true}).tensors[0].type, DType::I64);
  EXPECT_EQ(results[0].type(), DType::F32);

  EXPECT_ERROR(bind({1.0F, 2.0, 2.0, true}), "n must be an integer");
  EXPECT_ERROR(bind({1, 2, 2.0, true}), "a must be a float");
  EXPECT_ERROR(bind({1, 2.0, 2.0, 1}), "flag must be bool but is i32");
  EXPECT_ERROR(bind({1, 2.0, 2.0, true}, {0.0}),
               "the result out must be f32 but is f64");
}

TEST_F(BindingTest, SpecializesOnFeaturesAndInnermostStridesOnly) {
  defineAttention();
  auto specialize = [&](int64_t heads, int64_t keys, int64_t features) {
    Tensor k = make({1, keys, features});
    return bind({make({heads, features}), k, k});
  };
  Specialization first = specialize(2, 5, 8);
  for (int64_t count : {0, 1, 77})
    EXPECT_EQ(specialize(count, count, 8), first);
  EXPECT_NE(specialize(2, 5, 16), first);

  float data[64] = {};
  Tensor k = make({1, 5, 8});
  EXPECT_EQ(bind({Tensor(data, {2, 8}, {20, 1}), k, k}), first);
  EXPECT_EQ(bind({Tensor(data, {0, 8}, {0, 0}), k, k}), first);
  EXPECT_NE(bind({Tensor(data, {2, 8}, {1, 2}), k, k}), first);
}

TEST_F(BindingTest, FitsOnlyTensorsThatAreAlike) {
  define({declare("a", {x, y})}, {declare("out", {x, y})});
  Tensor a = make({2, 3}), alike = make({2, 3}), longer = make({3, 3}),
         half = make({2, 3}, DType::F16),
         columns(a.data<float>(), {2, 3}, {1, 2});
  bind({a});
  EXPECT_TRUE(binding->fits({&alike, nullptr}));
  EXPECT_FALSE(binding->fits({&a, &alike}));
  for (const Tensor *other : {&longer, &half, &columns})
    EXPECT_FALSE(binding->fits({other, nullptr}));
}

TEST_F(BindingTest, RefusesResultsThatOverlap) {
  define({declare("cache", {t})}, {declare("out", {t}), declare("next", {t})});
  signature.results[1].updates = 0;
  float data[16] = {};
  Tensor even(data, {4}, {2}), odd(data + 1, {4}, {2}),
      shifted(data + 2, {4}, {2});
  bind({even}, {odd, even});
  EXPECT_EQ(call.tensors[2].data, data);

  EXPECT_ERROR(bind({even}, {even}),
               "the result out shares memory with the input cache");
  EXPECT_ERROR(bind({even}, {odd, shifted}), "pass exactly the same view");
  EXPECT_ERROR(bind({even}, {odd, odd}),
               "the results out and next share memory");
  EXPECT_ERROR(bind({even}, {Tensor(data + 9, {4}, {0})}), "overlaps itself");
  EXPECT_ERROR(bind({even}, {Tensor(&std::as_const(data)[9], {4})}),
               "const data");
}

} // namespace
} // namespace attn

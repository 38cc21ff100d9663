#include "API/Window.h"

#include <attn/dsl.h>

namespace attn::dsl {
namespace {

using test::makeRandom;
using test::toVector;

class DSL : public testing::Test {
protected:
  /// The graph must print `ops`, and what it prints must be a valid spec.
  void expectOps(const Value &result, std::string_view ops) {
    graph.result("out", result);
    EXPECT_THAT(graph.text(), testing::HasSubstr(ops));
    EXPECT_NO_THROW(graph.compile());
  }

  // NOLINTNEXTLINE(readability-identifier-naming): as the language writes them.
  Size B = "B", H = "H", Q = "Q", T = "T", D = "D";
  Graph graph{"f"};
};

TEST_F(DSL, WindowIsTheGraphOfTheText) {
  auto q = graph.input("q", {H, T, D}), k = graph.input("k", {H, T, D}),
       v = graph.input("v", {H, T, D});
  auto width = graph.input("width", DType::I32);
  auto s = einsum("hqd,htd->hqt", q, k).named("s");
  auto m = mask(s, [&](Index i, Index j) { return j <= i && i - j < width; });
  graph.result("out", einsum("hqt,htd->hqd", softmax(m), v));
  EXPECT_EQ(
      graph.text(),
      R"(attn.graph @f(%q: float[H,T,D], %k: float[H,T,D], %v: float[H,T,D], %width: i32) -> (out) {
  %s = attn.einsum "hqd,htd->hqt" %q, %k
  %mask = attn.mask "hqt" %s where (t <= q and q - t < %width)
  %softmax = attn.softmax "hqt" %mask over "t"
  %einsum = attn.einsum "hqt,htd->hqd" %softmax, %v
  attn.return %einsum
}
)");
  test::Window in(2, 100, 16);
  in.expectAnswer(in.runOn(graph.compile()));
}

TEST_F(DSL, OperatorsMakeOneMapAndBroadcast) {
  auto x = graph.input("x", {B, T, D}), bias = graph.input("bias", {T, 1});
  expectOps(tanh(x / sqrt(D)) * 30 + bias,
            R"("btd" (tanh(%x / sqrt(D)) * 30.0 + %bias[t, 0]))");
}

TEST_F(DSL, MapsGather) {
  auto pool = graph.input("pool", {B, Q, D});
  auto pages = graph.input("pages", DType::I32, {H});
  auto keys = map({H * Q, D}, [&](auto t, auto d) {
    return pool(pages(div(t, Q)), t % Q, d);
  });
  expectOps(keys, "(%pool[%pages[h div Q], h mod Q, d]) sizes (h = H*Q)");
}

TEST_F(DSL, MapsNeedNoInput) {
  Value ramp = map({T}, [](Index t) { return t * 0.5; });
  for (Graph each : {graph, Graph("g")}) {
    each.result("out", each.input("x", {T}) + ramp);
    std::vector<float> ones(3, 1);
    EXPECT_THAT(toVector(each.compile()(Tensor(ones.data(), {3}))[0]),
                testing::ElementsAre(1, 1.5, 2));
  }
}

TEST_F(DSL, MasksTakeTensorsAndFills) {
  auto s = graph.input("s", {H, Q, T});
  auto allowed = graph.input("allowed", DType::Bool, {Q | 1, T});
  expectOps(mask(s, !allowed, -1e30), "where (not %allowed[q, t]) fill -1e+30");
  EXPECT_THAT(graph.text(), testing::HasSubstr("%allowed: i1[Q|1,T]"));
}

TEST_F(DSL, SoftmaxIsJoint) {
  auto near = graph.input("near", {Q, T}), far = graph.input("far", {Q, B, H});
  auto sink = graph.input("sink", {Q});
  expectOps(jointSoftmax({{near}, {far, {1, 2}}, {sink, {}}}).logSumExp,
            R"("qt" %near over "t", "qbh" %far over "bh", "q" %sink)");
}

TEST_F(DSL, OpsAlongAxes) {
  auto x = graph.input("x", {B, T});
  auto y = scan(Reduction::Max, x, -1, {.exclusive = true});
  y = concat({slice(y, 1, 1), pad(x, 1, 1, 0, excluded), pad(x, 1, 0, 2, 1)},
             1);
  y = rearrange("b(sl)->bsl", y, {{'l', 2}});
  expectOps(reduce(Reduction::Sum, y, {0, -1}), R"(
  %scan = attn.scan max "bt" %x over "t" exclusive
  %slice = attn.slice "bt" %scan along "t" from 1 to T
  %pad = attn.pad "bt" %x along "t" before 1 after 0 excluded
  %pad_1 = attn.pad "bt" %x along "t" before 0 after 2 fill 1.0
  %concat = attn.concat "bt" %slice, %pad, %pad_1 along "t"
  %rearrange = attn.rearrange "b(sl)->bsl" %concat sizes (l = 2)
  %reduce = attn.reduce sum "bsl" %rearrange over "bl")");
}

TEST_F(DSL, Dropout) {
  auto x = graph.input("x", {B, T}), seed = graph.input("seed", DType::I64);
  expectOps(dropout(x, 0.25, seed + 1, 0),
            R"(%x rate (0.25) seed (%seed + 1) shared "b")");
}

TEST_F(DSL, Update) {
  auto cache = graph.input("cache", {T, D}), k = graph.input("k", {Q, D});
  auto start = graph.input("start", DType::I32);
  expectOps(update([&](auto q, auto d) { return cache(start + q, d); }, k,
                   [&](auto q, auto) { return start + q < T; }),
            "%cache[%start + q, d] = %k where (%start + q < T)");
}

TEST_F(DSL, Scatter) {
  auto x = graph.input("x", {Q, T});
  expectOps(scatter(x, {Q + T}, {[](Index q, Index t) { return q + t; }}),
            R"(attn.scatter "qt" %x into [Q + T] at [q + t])");
}

TEST_F(DSL, HasGradients) {
  auto x = graph.input("x", {});
  graph.result("out", x * x * stopGradient(x));
  EXPECT_EQ(*graph.compile().gradient()(3.0F, 1.0F)["d_x"].data<float>(), 18);
}

TEST_F(DSL, CallsTheStandardLibrary) {
  auto x = graph.input("x", {Size::leading(), T, D});
  auto scale = graph.input("scale", {D});
  auto normed =
      call("rms_norm", {call("rms_norm", {x, scale, 1e-6}), scale, 0});
  expectOps(normed, "attn.import \"norm\"\nattn.graph @f(%x: float[...,T,D]");
}

TEST_F(DSL, CastsKeepDoublePrecisionAcrossOperators) {
  auto x = graph.input("x", {T});
  graph.result("rounded", cast(x, DType::BF16), DType::F16);
  graph.result("out", (cast(x, DType::F64) + 1e9) - 1e9);
  std::vector<float> values{1.001F};
  Results results = graph.compile()(Tensor(values.data(), {1}));
  EXPECT_EQ(results["rounded"].type(), DType::F16);
  EXPECT_NEAR(toVector(results["out"])[0], 1.001, 1e-6);
}

TEST_F(DSL, LoopsMakeGraphsOfLinearSize) {
  Value x = graph.input("x", {T});
  for (int layer = 0; layer < 300; ++layer)
    x = (x + x) * 0.5;
  graph.result("out", x);
  EXPECT_LT(graph.text().size(), 100'000U);
  Tensor in = makeRandom({5});
  EXPECT_EQ(toVector(graph.compile({.target = Target::Reference})(in)[0]),
            toVector(in));
}

TEST_F(DSL, TakesStringsAtRunTime) {
  std::string pattern = "td->dt", function = "relu";
  auto x = pointwise(function, {graph.input("x", {T, D})});
  expectOps(einsum(pattern, x), R"(attn.einsum "td->dt" %map)");
}

} // namespace
} // namespace attn::dsl

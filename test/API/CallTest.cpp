#include "API/Window.h"

namespace attn::test {
namespace {

using testing::ElementsAre;

using Call = OnEachTarget;
INSTANTIATE_ON_EACH_TARGET(Call);

TEST_P(Call, TakesInputsByPositionOrName) {
  Window in(2, 67, 8);
  Results results = kernel(in.q, in.k, in.v, in.width);
  in.expectAnswer(results[0]);
  EXPECT_EQ(results["out"].data(), results[0].data());
  in.expectAnswer(kernel({{"width", int64_t{in.width}},
                          {"v", in.v},
                          {"q", in.q},
                          {"k", in.k}})["out"]);
  EXPECT_THAT(kernel.inputNames(), ElementsAre("q", "k", "v", "width"));
  EXPECT_THAT(kernel.resultNames(), ElementsAre("out"));
}

TEST_P(Call, WritesIntoTheCallersResult) {
  Window in(2, 19, 8);
  Tensor out = makeRandom(in.q.shape());
  EXPECT_EQ(kernel({in.q, in.k, in.v, in.width}, {{"out", out}})[0].data(),
            out.data());
  in.expectAnswer(out);

  // The same shapes again, which reuses the binding, but other memory.
  Window next(2, 19, 8);
  next.width = 3;
  kernel.run({next.q, next.k, next.v, next.width}, {out});
  next.expectAnswer(out);
  EXPECT_ERROR(kernel.run({in.q, in.k, in.v, 1}, {in.k}),
               "the result out shares memory with the input k");
}

TEST_P(Call, AcceptsEmptyTensors) {
  EXPECT_EQ(Window(0, 5, 8).runOn(kernel).elementCount(), 0);
  EXPECT_EQ(Window(2, 0, 8).runOn(kernel).elementCount(), 0);
}

TEST_P(Call, ReportsMistakesAndStillWorks) {
  Window in(2, 37, 8);
  EXPECT_ERROR(kernel(in.q, in.k, makeRandom({2, 36, 8}), 1),
               "q has T = 37 but v has T = 36");
  EXPECT_ERROR(kernel(in.q, in.k, in.v), "the input width is missing");
  EXPECT_ERROR(kernel(in.q, in.k, in.v, 0.5), "width must be an integer");
  EXPECT_ERROR(kernel.run({in.q, in.k, in.v, 1}, {}),
               "the result out is missing");
  Results results = kernel(in.q, in.k, in.v, in.width);
  EXPECT_ERROR(results["lse"], "no result named 'lse'; the results are out");
  EXPECT_ERROR(results[1], "there is no result 1");
  in.expectAnswer(results[0]);
}

TEST_P(Call, UpdatesInPlaceOrIntoACopy) {
  Kernel append = compile(R"(
    attn.graph @append(%cache: float[T], %new: float[S], %at: i32) -> (next) {
      %next = attn.update "s" %cache[%at + s] = %new
      attn.return %next
    })",
                          {.target = GetParam()});
  std::vector<float> memory = {1, 2, 3, 4}, values = {8, 9};
  Tensor cache(memory.data(), {4}), fresh(values.data(), {2});
  EXPECT_THAT(toVector(append(cache, fresh, 0)[0]), ElementsAre(8, 9, 3, 4));
  EXPECT_THAT(memory, ElementsAre(1, 2, 3, 4));

  EXPECT_ERROR(append.run({cache, fresh, 3}, {cache}), "cache");
  EXPECT_THAT(memory, ElementsAre(1, 2, 3, 4));
  append.run({cache, fresh, 2}, {cache});
  EXPECT_THAT(memory, ElementsAre(1, 2, 8, 9));
}

TEST_P(Call, KeepsAnUpdatedTableIfItsNewEntryIsRefused) {
  Kernel extend = compile(R"(
    attn.graph @extend(%table: i32[N], %page: i32[S], %pool: float[P])
        -> (next, out) {
      %next = attn.update "s" %table[N - S + s] = %page
      %out = attn.map "n" (%pool[%next[n]])
      attn.return %next, %out
    })",
                          {.target = GetParam()});
  std::vector<int32_t> entries = {2, 0}, added = {3};
  std::vector<float> values = {5, 6, 7}, read = {0, 0};
  Tensor table(entries.data(), {2}), page(added.data(), {1}),
      pool(values.data(), {3}), out(read.data(), {2});
  EXPECT_ERROR(extend.run({table, page, pool}, {table, out}), "pool");
  EXPECT_THAT(entries, ElementsAre(2, 0));
  EXPECT_THAT(read, ElementsAre(0, 0));

  added[0] = 1;
  extend.run({table, page, pool}, {table, out});
  EXPECT_THAT(entries, ElementsAre(2, 1));
  EXPECT_THAT(read, ElementsAre(7, 6));
}

} // namespace
} // namespace attn::test

#include "Support/Errors.h"

#include <attn/dsl.h>

namespace attn::dsl {
namespace {

#define EXPECT_ERROR_HERE(statement, message)                                  \
  EXPECT_ERROR(statement, "ErrorTest.cpp:" + std::to_string(__LINE__) +        \
                              ": error: " + (message))

class DSLError : public testing::Test {
protected:
  Graph graph{"f"};
  Value q = graph.input("q", {"Q", "D"}), k = graph.input("k", {"T", "E"});
};

TEST_F(DSLError, PointsAtTheUsersLine) {
  EXPECT_ERROR_HERE(einsum("qd,td->qt", q, k), "");
  EXPECT_ERROR_HERE(q + k, "the shapes [Q,D] and [T,E] do not broadcast");
  EXPECT_ERROR_HERE(softmax(q, 2), "there is no axis 2 in a tensor of 2 axes");
  EXPECT_ERROR_HERE(q(0), "a tensor of shape [Q,D] does not take 1 subscript");
  EXPECT_ERROR_HERE(mask(q, q && true), "'and' needs a boolean");
  EXPECT_ERROR_HERE(slice(q, 0, -1), "a size must be whole and not negative");
  EXPECT_ERROR_HERE(call("norm", {q}), "the standard library has no graph");
  EXPECT_ERROR_HERE(graph.input("q", {}), "the signature names 'q' twice");
  EXPECT_ERROR_HERE(graph.input("a b", {}), "'a b' cannot name an input");
  EXPECT_ERROR_HERE(graph.result("out", q, DType::I32), "'out' is declared");
  EXPECT_ERROR_HERE(graph.result("out", q * Size("N")), "no input determines");
}

TEST_F(DSLError, PointsAtAGivenLine) {
  std::string pattern = "q!";
  EXPECT_ERROR(einsum(pattern, {q}, {}, {"model.py", 7}),
               "model.py:7: error: \"q!\" has an unexpected '!'");
}

TEST_F(DSLError, KeepsIndicesInTheirLambda) {
  EXPECT_ERROR(mask(q, [](auto, auto, auto c) { return c < 1; }),
               "the lambda takes 3 indices, but the tensor has 2 axes");
  Value escaped = 0;
  mask(q, [&](Index d) { return (escaped = d) < 1; });
  EXPECT_ERROR(mask(q, escaped < 1), "outside the lambda");
  EXPECT_ERROR(mask(q, [&](Index d) { return d < escaped; }), "two lambdas");
  EXPECT_ERROR(softmax(q + escaped), "depends on the indices");
}

TEST_F(DSLError, StatesTheLimits) {
  Value sum = q;
  for (int i = 0; i < 2000; ++i)
    sum = softmax(sum).named(std::string(600, 'a'));
  graph.result("out", sum);
  EXPECT_ERROR(graph.compile(), "past the limit of 1 MiB");
  EXPECT_ERROR(concat(std::vector<Value>(257, q), 0), "limit of 256 operands");
}

TEST_F(DSLError, KeepsGraphsApart) {
  Graph other("g");
  EXPECT_ERROR(q + other.input("x", {}), "different graphs");
  EXPECT_ERROR(other.result("out", q), "another graph");
  EXPECT_ERROR(other.text(), "the graph has no result");
}

TEST_F(DSLError, LeavesTheGraphUsable) {
  EXPECT_THROW(einsum("qd,td->qt", q * 2, k), Error);
  graph.result("out", softmax(q));
  EXPECT_THAT(graph.text(), testing::Not(testing::HasSubstr("attn.map")));
  EXPECT_NO_THROW(graph.compile());
}

TEST_F(DSLError, ReachesFailedCalls) {
  int line = __LINE__ + 1;
  graph.result("out", q(graph.input("row", DType::I32), 0));
  Tensor x = Tensor::empty(DType::F32, {2, 2});
  EXPECT_ERROR(graph.compile()(x, x, 2),
               "ErrorTest.cpp:" + std::to_string(line));
}

} // namespace
} // namespace attn::dsl

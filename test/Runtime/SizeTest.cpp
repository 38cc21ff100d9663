#include "Runtime/SizeExpr.h"

#include "Runtime/Symbols.h"

#include <gtest/gtest.h>
#include <limits>

namespace attn {
namespace {

using Function = SizeExpr::Function;

constexpr int64_t largest = std::numeric_limits<int64_t>::max();

TEST(SizeExpr, EqualSizesHaveOneForm) {
  EXPECT_EQ(g * (h / g), h);
  EXPECT_EQ((t + 1) * (t - 1), t * t - 1);
  EXPECT_EQ((t * 4 + 2) / 2, 1 + 2 * t);
  EXPECT_EQ((t + g - t - g).asConstant(), 0);
  EXPECT_NE(h / g, g / h);
}

TEST(SizeExpr, PrintsAsPeopleWrite) {
  EXPECT_EQ((1 + g * h).str(), "G*H + 1");
  EXPECT_EQ((SizeExpr(0) - g + t).str(), "T - G");
  EXPECT_EQ(((t - 1) / (2 * g)).str(), "(T - 1)/(2*G)");
  EXPECT_EQ(SizeExpr::apply(Function::CeilDiv, {t, 64}).str(),
            "ceildiv(T, 64)");
}

TEST(SizeExpr, DividesOnlyExactly) {
  EXPECT_EQ((h / g).evaluate({{"H", 12}, {"G", 4}}), 3);
  EXPECT_EQ((h / g).evaluate({{"H", 0}, {"G", 0}}), 0);
  EXPECT_FALSE((h / g).evaluate({{"H", 6}, {"G", 4}}));
  EXPECT_FALSE((h / g).evaluate({{"H", 6}, {"G", 0}}));
  EXPECT_FALSE((h / (g + 1)).isValid());
  EXPECT_FALSE((h / 0).isValid());
}

TEST(SizeExpr, EvaluatesFunctions) {
  auto at = [](Function function, std::vector<SizeExpr> operands,
               int64_t value) {
    return SizeExpr::apply(function, std::move(operands))
        .evaluate({{"T", value}});
  };
  EXPECT_EQ(at(Function::FloorDiv, {t - 10, 4}, 3), -2);
  EXPECT_EQ(at(Function::CeilDiv, {t, 4}, 9), 3);
  EXPECT_EQ(at(Function::CeilLog2, {t}, 1), 0);
  EXPECT_EQ(at(Function::CeilLog2, {t}, 64), 6);
  EXPECT_EQ(at(Function::CeilLog2, {t}, 65), 7);
  EXPECT_EQ(at(Function::Min, {t, 5}, 9), 5);
  EXPECT_EQ(at(Function::Max, {t, 5}, 9), 9);
  EXPECT_FALSE(at(Function::FloorDiv, {8, t}, 0));
}

TEST(SizeExpr, ReportsOverflowAndMissingSymbols) {
  EXPECT_FALSE((SizeExpr(largest) + 1).isValid());
  EXPECT_FALSE((t * t).evaluate({{"T", largest / 2}}));
  EXPECT_FALSE((t + g).evaluate({{"T", 1}}));
}

TEST(SizeExpr, KnowsWhatCannotBeNegative) {
  EXPECT_TRUE((h / g + 1).isNeverNegative());
  EXPECT_TRUE(SizeExpr::apply(Function::CeilLog2, {t - 1}).isNeverNegative());
  EXPECT_FALSE((t - 1).isNeverNegative());
  EXPECT_FALSE(SizeExpr::apply(Function::Min, {t - 1, g}).isNeverNegative());
}

} // namespace
} // namespace attn

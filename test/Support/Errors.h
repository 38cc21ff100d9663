#ifndef ATTN_TEST_SUPPORT_ERRORS_H
#define ATTN_TEST_SUPPORT_ERRORS_H

#include "attn/Error.h"

#include <gmock/gmock.h>

/// Expects `statement` to throw an attn::Error whose message contains `text`.
#define EXPECT_ERROR(statement, text)                                          \
  EXPECT_THAT([&] { (void)(statement); },                                      \
              testing::ThrowsMessage<attn::Error>(testing::HasSubstr(text)))

#endif // ATTN_TEST_SUPPORT_ERRORS_H

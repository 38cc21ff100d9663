attn_add_unit_tests(dsl-tests
  ErrorTest.cpp
  GraphTest.cpp
  LINK attn::attn)

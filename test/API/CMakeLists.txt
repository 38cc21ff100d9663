attn_add_unit_tests(api-tests
  CAPITest.cpp
  CacheTest.cpp
  CallTest.cpp
  CompileTest.cpp
  CostTest.cpp
  PoolTest.cpp
  ThreadTest.cpp
  ViewTest.cpp
  LINK attn::attn)

# The first block of C++ in the guide is a whole program, which checks itself.
set(guide ${PROJECT_SOURCE_DIR}/docs/cpp.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide})
file(READ ${guide} text)
string(REGEX MATCH "```cpp\n([^`]*)```" text "${text}")
file(GENERATE OUTPUT GuideExample.cpp CONTENT "${CMAKE_MATCH_1}")
add_executable(guide-example ${CMAKE_CURRENT_BINARY_DIR}/GuideExample.cpp)
target_link_libraries(guide-example PRIVATE attn::attn)
add_test(NAME Guide.Example COMMAND guide-example
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(Guide.Example PROPERTIES ENVIRONMENT ATTN_CACHE_MB=0)

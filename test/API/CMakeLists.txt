attn_add_unit_tests(api-tests
  CAPITest.cpp
  CacheTest.cpp
  CallTest.cpp
  CompileTest.cpp
  GradientTest.cpp
  PollTest.cpp
  PoolTest.cpp
  ThreadTest.cpp
  ViewTest.cpp
  LINK attn::attn)
# These replace malloc and limit the address space, which ASan cannot bear.
if(NOT ATTN_SANITIZE)
  target_sources(api-tests PRIVATE CostTest.cpp LimitTest.cpp)
endif()

# The first block of code on each of these pages is a whole program, which checks itself.
set(pages c cpp dsl)
set(languages c cpp cpp)
foreach(name language IN ZIP_LISTS pages languages)
  set(page ${PROJECT_SOURCE_DIR}/docs/${name}.md)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} text)
  string(REGEX MATCH "```${language}\n([^`]*)```" text "${text}")
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}-example.${language})
  file(GENERATE OUTPUT ${source} CONTENT "${CMAKE_MATCH_1}")
  add_executable(${name}-example ${source})
  target_link_libraries(${name}-example PRIVATE attn::attn)
  add_test(NAME Docs.${name} COMMAND ${name}-example
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(Docs.${name} PROPERTIES ENVIRONMENT ATTN_CACHE_MB=0)
endforeach()

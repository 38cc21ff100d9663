find_package(GTest REQUIRED CONFIG)

add_library(AttnTestMain OBJECT NoCache.cpp)
target_include_directories(AttnTestMain PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(AttnTestMain PUBLIC AttnOptions GTest::gmock_main)
target_precompile_headers(AttnTestMain PRIVATE <gmock/gmock.h>)

# attn_add_unit_tests(<name> <source>... LINK <target>...)
# The tests run in the project's root, so they can open examples/.
function(attn_add_unit_tests name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE AttnTestMain ${ARG_LINK})
  target_precompile_headers(${name} REUSE_FROM AttnTestMain)
  # A precompiled header fits only code built the same way, and not -fPIE.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name} PRIVATE -fPIC)
  # What malloc caches for a thread would count as memory in use.
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES TIMEOUT 300
    ENVIRONMENT GLIBC_TUNABLES=glibc.malloc.tcache_count=0)
endfunction()

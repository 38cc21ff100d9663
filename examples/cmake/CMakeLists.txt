# A project of its own. It finds an installed attn, or with -DATTN_GIT_URL=...
# downloads and builds one.
cmake_minimum_required(VERSION 3.22)
project(attn-example LANGUAGES CXX)

if(ATTN_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(attn GIT_REPOSITORY ${ATTN_GIT_URL} GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(attn)
else()
  find_package(attn 0.1 REQUIRED)
endif()

# Writes a kernel in C++ and compiles it when it runs.
add_executable(jit jit.cpp)
target_link_libraries(jit PRIVATE attn::attn)

# Has its kernel compiled now, and needs no LLVM when it runs.
attn_add_kernel(window SPEC window.mlir SIZES D=16)
add_executable(aot aot.cpp)
target_link_libraries(aot PRIVATE window)

# Decodes with a KV cache. Its kernel is written in C++ and compiled now.
attn_add_kernel(attend GENERATOR attend.cpp SIZES D=16)
add_executable(decode decode.cpp)
target_link_libraries(decode PRIVATE attend)

enable_testing()
foreach(program jit aot decode)
  add_test(NAME ${program} COMMAND ${program})
endforeach()

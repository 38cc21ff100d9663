cmake_minimum_required(VERSION 3.22)
project(cross LANGUAGES CXX)

set(ATTN_BUILD_COMPILER OFF)
set(ATTN_OPENMP OFF)
set(root ${PROJECT_SOURCE_DIR}/../../../..)
add_subdirectory(${root} attn)
# One translation unit is several times quicker to build.
set_target_properties(AttnRuntime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_executable(record record.cpp)
target_link_options(record PRIVATE -static)
attn_add_kernel(record SPEC ${root}/examples/window.mlir SIZES D=24 E=40)
attn_add_kernel(record SPEC ${root}/examples/softcap.mlir SIZES D=24 E=40
  FLOAT bf16 CPU neoverse-n1)
attn_add_kernel(record SPEC ${root}/examples/rotary_qk_norm.mlir SIZES D=24 E=40)

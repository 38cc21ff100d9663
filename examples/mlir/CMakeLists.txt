# A program that uses attn's dialect and passes beside MLIR's own.
cmake_minimum_required(VERSION 3.22)
project(attn-with-mlir C CXX)

find_package(MLIR REQUIRED CONFIG)
find_package(attn REQUIRED)

add_executable(lower lower.cpp)
target_include_directories(lower SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(lower PRIVATE attn::mlir MLIR LLVM)

add_executable(attn-limits EXCLUDE_FROM_ALL attn-limits.cpp)
target_link_libraries(attn-limits PRIVATE AttnRuntime)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(attn-limits PRIVATE -march=native)
endif()
target_compile_options(attn-limits PRIVATE -O2 -ffp-contract=fast)

add_executable(attn-overhead EXCLUDE_FROM_ALL attn-overhead.cpp)
target_link_libraries(attn-overhead PRIVATE attn::attn)

add_executable(attn-call EXCLUDE_FROM_ALL attn-call.cpp)
target_link_libraries(attn-call PRIVATE attn::attn)

add_subdirectory(gpu)

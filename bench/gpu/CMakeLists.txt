# What `bundle` packs. Two copies of LLVM would be too large, so one library
# holds both the C API and the main function of attn-run.
set(folder ${CMAKE_CURRENT_BINARY_DIR})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)

add_library(attn-bundled SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:AttnAPI>
  $<TARGET_OBJECTS:AttnRuntime> $<TARGET_OBJECTS:attn-run>)
target_link_libraries(attn-bundled PRIVATE AttnRunTensors)
target_link_options(attn-bundled PRIVATE -s
  LINKER:--version-script=${exports},--gc-sections,--as-needed,--no-undefined)
set_target_properties(attn-bundled PROPERTIES OUTPUT_NAME attn
  ATTN_STATIC_LLVM ON LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY ${folder}/lib)

add_executable(attn-run-bundled EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/cmake/Empty.cpp)
target_link_libraries(attn-run-bundled PRIVATE attn-bundled)
set_target_properties(attn-run-bundled PROPERTIES OUTPUT_NAME attn-run
  EXPORT_COMPILE_COMMANDS OFF RUNTIME_OUTPUT_DIRECTORY ${folder}/bin)

set_target_properties(attn-bundled attn-run-bundled PROPERTIES
  LINKER_LANGUAGE CXX BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib)

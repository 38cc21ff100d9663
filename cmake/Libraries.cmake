# The libraries that users link. They show none of attn's own flags or
# dependencies.

function(attn_make_public target name)
  add_library(attn::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name}
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LINKER_LANGUAGE CXX)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${target} INTERFACE cxx_std_20)
endfunction()

# attn::runtime runs kernels that were compiled ahead of time.
add_library(attn_runtime STATIC $<TARGET_OBJECTS:AttnRuntime>)
attn_make_public(attn_runtime runtime)
target_link_libraries(attn_runtime PRIVATE -pthread ${CMAKE_DL_LIBS}
  $<$<LINK_LANGUAGE:C>:stdc++> -lm)
if(ATTN_OPENMP)
  target_link_libraries(attn_runtime PRIVATE gomp)
endif()

if(NOT ATTN_BUILD_COMPILER)
  return()
endif()

# attn::attn adds the compiler.
add_library(attn SHARED $<TARGET_OBJECTS:AttnAPI> $<TARGET_OBJECTS:AttnDSL>
  $<TARGET_OBJECTS:AttnRuntime>)
attn_make_public(attn attn)
target_link_libraries(attn PRIVATE AttnDSL)
set(type_ids "")
if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # MLIR matches a hidden type's ID by the compiler's spelling of the type. GCC's
  # is not that of the Clang that built libMLIR, so the variables must be shared.
  set(type_ids "_ZZN4mlir6detail14TypeIDResolver*; _ZGVZN4mlir6detail14TypeIDResolver*;")
endif()
set(exports ${PROJECT_BINARY_DIR}/Exports.map)
configure_file(${CMAKE_CURRENT_LIST_DIR}/Exports.map ${exports} @ONLY)
# The sanitizers' functions are in the program that loads the library.
target_link_options(attn PRIVATE LINKER:--version-script=${exports}
  $<$<NOT:$<BOOL:${ATTN_SANITIZE}>>:LINKER:--no-undefined>)
set_target_properties(attn PROPERTIES LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

add_executable(attn::attn-compile ALIAS attn-compile)

# attn::mlir is the dialects and the passes that know no target, for programs
# that use MLIR themselves. It is also a plugin for mlir-opt, so it must share
# their copy of MLIR.
if(TARGET MLIR AND TARGET LLVM AND NOT ATTN_STATIC_MLIR)
  set(parts AttnAnalysis AttnAutodiff AttnFrontEnd AttnFusion AttnGraph AttnKernel AttnPlan AttnSimplify AttnTile
    AttnTiling)
  list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
  add_library(attn_mlir SHARED ${PROJECT_SOURCE_DIR}/lib/FrontEnd/Plugin.cpp ${parts})
  attn_make_public(attn_mlir mlir)
  target_link_libraries(attn_mlir PRIVATE AttnFrontEnd)
  target_link_options(attn_mlir PRIVATE LINKER:--as-needed)
  target_precompile_headers(attn_mlir REUSE_FROM AttnPrecompiled)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/lib/FrontEnd/Plugin.cpp
    PROPERTIES COMPILE_DEFINITIONS ATTN_VERSION="${PROJECT_VERSION}")
  target_include_directories(attn_mlir INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/dialect$<SEMICOLON>${PROJECT_SOURCE_DIR}/lib>
    $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/generated>)
  if(NOT LLVM_ENABLE_RTTI)
    target_compile_options(attn_mlir INTERFACE -fno-rtti)
  endif()
endif()

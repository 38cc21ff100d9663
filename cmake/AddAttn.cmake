add_library(AttnOptions INTERFACE)
target_include_directories(AttnOptions INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib
  ${PROJECT_SOURCE_DIR}/dialect)
# Generated headers are not ours to lint.
target_include_directories(AttnOptions SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/generated)
target_compile_options(AttnOptions INTERFACE -Wall -Wextra -Wno-unused-parameter)
target_link_libraries(AttnOptions INTERFACE fmt::fmt)

if(NOT ATTN_BUILD_COMPILER)
  return()
endif()

# MLIR's headers are nine tenths of a file's compile time.
add_library(AttnPrecompiled OBJECT ${PROJECT_SOURCE_DIR}/cmake/Empty.cpp)
target_link_libraries(AttnPrecompiled PRIVATE AttnOptions AttnMLIR)
target_precompile_headers(AttnPrecompiled PRIVATE
  <fmt/format.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>)

# attn_add_mlir_library(<name> <source>... [ALONE <source>...]
#                       [LINK <target>...] [DEPENDS <target>...])
# A unity build leaves out the ALONE sources, whose `using namespace` would make
# the others' names ambiguous.
function(attn_add_mlir_library name)
  cmake_parse_arguments(ARG "" "" "ALONE;LINK;DEPENDS" ${ARGN})
  # A folder's passes get register<folder>Passes().
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/Passes.td)
    get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    attn_tablegen(${name}Passes Passes.td Passes pass FLAGS -name ${folder})
    list(APPEND ARG_DEPENDS ${name}Passes)
  endif()
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS} ${ARG_ALONE})
  set_property(SOURCE ${ARG_ALONE} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(${name} PUBLIC AttnOptions AttnMLIR ${ARG_LINK})
  target_precompile_headers(${name} REUSE_FROM AttnPrecompiled)
  if(ARG_DEPENDS)
    add_dependencies(${name} ${ARG_DEPENDS})
  endif()
endfunction()

# attn_tablegen(<target> <file.td> [<output> <generator>]... [FLAGS <mlir-tblgen flag>...])
# The generator "op" writes <output>.h.inc by -gen-op-decls, and <output>.cpp.inc by -gen-op-defs.
# The outputs are included as "<this folder's name>/<output>".
function(attn_tablegen target definitions)
  cmake_parse_arguments(ARG "" "" "FLAGS" ${ARGN})
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  set(destination ${PROJECT_BINARY_DIR}/generated/${folder})
  file(MAKE_DIRECTORY ${destination})
  file(GLOB siblings *.td)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  while(ARG_UNPARSED_ARGUMENTS)
    list(POP_FRONT ARG_UNPARSED_ARGUMENTS output generator)
    set(files h decls)
    if(NOT generator STREQUAL pass)
      list(APPEND files cpp defs)
    endif()
    while(files)
      list(POP_FRONT files suffix part)
      set(path ${destination}/${output}.${suffix}.inc)
      add_custom_command(OUTPUT ${path}
        COMMAND mlir-tblgen -gen-${generator}-${part} ${ARG_FLAGS} ${includes}
          -I${PROJECT_SOURCE_DIR}/dialect ${CMAKE_CURRENT_SOURCE_DIR}/${definitions} -o ${path}
        DEPENDS ${siblings} VERBATIM)
      list(APPEND outputs ${path})
    endwhile()
  endwhile()
  add_custom_target(${target} DEPENDS ${outputs})
endfunction()

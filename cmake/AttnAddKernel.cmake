# attn_add_kernel(<target> SPEC <file> | GENERATOR <source>...
#   [NAME <function>] [FLOAT <type>] [TYPES <name=type>...] [SIZES <name=n>...]
#   [STRIDED <name>...] [LEADING_RANK <n>] [CPU <name>...]
#   [GPU <name> [GPU_SCALARS <name>...]] [GRAD [WRT <name>...]])
#
# Compiles a kernel at build time, into <target> if that exists and otherwise
# into a new library. The options are those of attn-compile. A GENERATOR is a
# program that prints the spec.
function(attn_add_kernel target)
  set(singles NAME FLOAT LEADING_RANK GPU)
  set(lists TYPES SIZES STRIDED CPU GPU_SCALARS WRT)
  cmake_parse_arguments(PARSE_ARGV 1 ARG GRAD "SPEC;${singles}" "GENERATOR;${lists}")
  if(DEFINED ARG_UNPARSED_ARGUMENTS OR DEFINED ARG_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "attn_add_kernel(${target}) cannot make sense of "
      "'${ARG_UNPARSED_ARGUMENTS}${ARG_KEYWORDS_MISSING_VALUES}'")
  endif()
  if((ARG_SPEC AND ARG_GENERATOR) OR NOT (ARG_SPEC OR ARG_GENERATOR))
    message(FATAL_ERROR "attn_add_kernel(${target}) needs a SPEC or a GENERATOR")
  endif()

  if(ATTN_COMPILE)
    set(compiler ${ATTN_COMPILE})
  elseif(TARGET attn::attn-compile)
    set(compiler $<TARGET_FILE:attn::attn-compile>)
  else()
    message(FATAL_ERROR "This attn has only its runtime. Set ATTN_COMPILE to an "
      "attn-compile that runs on this machine.")
  endif()

  if(NOT DEFINED ARG_NAME)
    set(ARG_NAME ${target})
    if(TARGET ${target})
      set(sources ${ARG_SPEC} ${ARG_GENERATOR})
      list(GET sources 0 source)
      get_filename_component(ARG_NAME ${source} NAME_WE)
    endif()
    string(MAKE_C_IDENTIFIER ${ARG_NAME} ARG_NAME)
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.attn)
  set(stem ${folder}/${ARG_NAME})
  file(MAKE_DIRECTORY ${folder})

  if(ARG_GENERATOR)
    set(generator ${target}-${ARG_NAME}-generator)
    add_executable(${generator} ${ARG_GENERATOR})
    target_link_libraries(${generator} PRIVATE attn::attn)
    set(spec ${stem}.mlir)
    # A generator that fails must not leave a spec that looks up to date.
    add_custom_command(OUTPUT ${spec} DEPENDS ${generator}
      COMMAND ${generator} > ${spec}.partial
      COMMAND ${CMAKE_COMMAND} -E rename ${spec}.partial ${spec} VERBATIM)
  else()
    get_filename_component(spec ${ARG_SPEC} ABSOLUTE)
  endif()

  set(flags --arch=${CMAKE_SYSTEM_PROCESSOR})
  foreach(option IN LISTS singles lists)
    if(DEFINED ARG_${option})
      string(TOLOWER ${option} flag)
      string(REPLACE _ - flag ${flag})
      list(JOIN ARG_${option} , value)
      list(APPEND flags --${flag}=${value})
    endif()
  endforeach()
  if(ARG_GPU)
    list(APPEND flags --target=cuda)
  endif()
  if(ARG_GRAD)
    list(APPEND flags --grad)
  endif()
  add_custom_command(OUTPUT ${stem}.o ${stem}.h DEPENDS ${spec} ${compiler}
    COMMAND ${compiler} ${spec} ${flags} -o ${stem}.o
    COMMENT "Compiling the kernel ${ARG_NAME}" VERBATIM)

  if(NOT TARGET ${target})
    add_library(${target} STATIC)
    # An object file alone does not tell CMake whose archiver to use.
    if(CMAKE_CXX_COMPILER_LOADED)
      set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
    else()
      set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
    endif()
  endif()
  target_sources(${target} PRIVATE ${stem}.o ${stem}.h)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${folder}>)
  # As properties, since the target's owner may use either signature of
  # target_link_libraries, and they cannot be mixed.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES attn::runtime)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES attn::runtime)
endfunction()

# The package attn, which is importable from <build>/python.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
set(Python_EXECUTABLE ${Python_EXECUTABLE} PARENT_SCOPE)

function(attn_locate_package variable package)
  execute_process(COMMAND ${Python_EXECUTABLE} -c
    "import ${package}; print(*${package}.__path__, end='')"
    OUTPUT_VARIABLE folder COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${folder} PARENT_SCOPE)
endfunction()
attn_locate_package(nanobind_folder nanobind)
attn_locate_package(jaxlib_folder jaxlib)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder}/cmake)

attn_add_mlir_library(AttnPythonInspect src/Inspect.cpp LINK AttnDSL)

nanobind_add_module(attn-python STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE
  src/Arrays.cpp
  src/Callable.cpp
  src/DSL.cpp
  src/Interpreter.cpp
  src/Module.cpp
  src/Shapes.cpp
  src/XLA.cpp
  $<TARGET_OBJECTS:AttnRuntime>)
target_compile_definitions(attn-python PRIVATE ATTN_VERSION="${PROJECT_VERSION}")
target_include_directories(attn-python SYSTEM PRIVATE ${jaxlib_folder}/include)
target_link_libraries(attn-python PRIVATE AttnPythonInspect)
# JAX and Triton bring other versions of LLVM, so ours must not show.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/src/Exports.map)
target_link_options(attn-python PRIVATE
  LINKER:--version-script=${exports},--as-needed,--gc-sections,--build-id)
set(package ${CMAKE_CURRENT_BINARY_DIR}/attn)
set_target_properties(attn-python PROPERTIES OUTPUT_NAME _core
  ATTN_STATIC_LLVM ON LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)

# nanobind's own sources are not ours to lint.
get_directory_property(targets BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX ^nanobind)
set_target_properties(${targets} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB sources CONFIGURE_DEPENDS attn/*.py attn/*.pyi attn/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

# `cmake --install --component python` gives what a wheel holds.
set(in_wheel DESTINATION attn COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${sources} ${in_wheel})
install(TARGETS attn-python RUNTIME_DEPENDENCY_SET libraries LIBRARY ${in_wheel})
install(RUNTIME_DEPENDENCY_SET libraries
  PRE_INCLUDE_REGEXES "^lib(gomp|zstd)\\." PRE_EXCLUDE_REGEXES .
  LIBRARY ${in_wheel})

# The licences of what the wheel holds, as the packages that it is built from
# ship them. Debian's refer to the common texts.
set(licenses DESTINATION attn/licenses COMPONENT python EXCLUDE_FROM_ALL)
set(ATTN_PACKAGE_DOCS /usr/share/doc CACHE PATH "Holds <package>/copyright")
function(attn_install_license file name)
  if(EXISTS "${file}")
    file(REAL_PATH ${file} file)
    install(FILES ${file} RENAME ${name}.txt ${licenses})
  else()
    message(WARNING "The wheel will lack the licence of ${name}: no ${file}")
  endif()
endfunction()
foreach(name llvm-22-dev libmlir-22-dev libgomp1 libzstd1 libfmt-dev libdlpack-dev)
  attn_install_license(${ATTN_PACKAGE_DOCS}/${name}/copyright ${name})
endforeach()
foreach(name Apache-2.0 GPL-2 GPL-3)
  attn_install_license(${ATTN_PACKAGE_DOCS}/../common-licenses/${name} ${name})
endforeach()
foreach(name nanobind jaxlib)
  file(GLOB_RECURSE file ${${name}_folder}-*.dist-info/LICENSE*)
  attn_install_license("${file}" ${name})
endforeach()

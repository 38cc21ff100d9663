find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
add_library(AttnDLPack INTERFACE)
target_include_directories(AttnDLPack SYSTEM INTERFACE ${DLPACK_INCLUDE_DIR})

if(NOT ATTN_BUILD_COMPILER)
  return()
endif()

# Distributions install LLVM outside CMake's search path.
find_package(MLIR REQUIRED CONFIG HINTS
  ${LLVM_DIR}/../mlir
  /usr/lib/llvm-22/lib/cmake/mlir
  /usr/lib64/llvm22/lib64/cmake/mlir
  /opt/homebrew/opt/llvm@22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "attn needs LLVM and MLIR 22, but ${MLIR_DIR} holds "
    "${LLVM_PACKAGE_VERSION}. Point MLIR_DIR at version 22.")
endif()

add_library(AttnMLIR INTERFACE)
target_include_directories(AttnMLIR SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(AttnMLIR INTERFACE -fno-rtti)
endif()

add_library(AttnDefaultLLVM INTERFACE)
get_property(mlir_archives GLOBAL PROPERTY MLIR_ALL_LIBS)
if(TARGET MLIR AND TARGET LLVM AND NOT ATTN_STATIC_MLIR)
  target_link_libraries(AttnDefaultLLVM INTERFACE MLIR LLVM)
elseif(TARGET LLVM)
  target_link_libraries(AttnDefaultLLVM INTERFACE ${mlir_archives} LLVM)
else()
  # An LLVM built without its shared libraries.
  llvm_map_components_to_libnames(llvm_archives
    OrcJIT Passes ${LLVM_TARGETS_TO_BUILD})
  target_link_libraries(AttnDefaultLLVM INTERFACE ${mlir_archives} ${llvm_archives})
endif()

# A target with the property ATTN_STATIC_LLVM runs where there is no LLVM. MLIR's
# own targets would bring the shared library back, so this names the files.
add_library(AttnStaticLLVM INTERFACE)
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
target_link_libraries(AttnStaticLLVM INTERFACE
  -Wl,--start-group ${archives} -Wl,--end-group -l:libz.so.1 -l:libzstd.so.1)
target_link_libraries(AttnMLIR INTERFACE
  $<IF:$<BOOL:$<TARGET_PROPERTY:ATTN_STATIC_LLVM>>,AttnStaticLLVM,AttnDefaultLLVM>)

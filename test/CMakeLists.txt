include(GoogleTest)
add_subdirectory(Support)
add_subdirectory(Runtime)
add_subdirectory(Simulator)
add_subdirectory(API)
add_subdirectory(AOT)
add_subdirectory(DSL)
if(ATTN_BUILD_PYTHON)
  add_subdirectory(Python)
endif()

set(ATTN_PYTHON python3 CACHE STRING
  "A Python that has the packages of test/requirements.txt")
get_filename_component(python_folder ${ATTN_PYTHON} DIRECTORY)
find_program(ATTN_LIT NAMES lit llvm-lit
  HINTS ${python_folder} ${LLVM_TOOLS_BINARY_DIR})
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${ATTN_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR})

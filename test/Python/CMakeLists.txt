set(environment
  PYTHONPATH=${PROJECT_BINARY_DIR}/python
  PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/test/bytecode
  ATTN_BUILD_DIR=${PROJECT_BINARY_DIR}
  ATTN_CACHE_MB=0
  OMP_WAIT_POLICY=passive
  # Inductor's own vector code is not under test, and its headers compile slowly.
  TORCHINDUCTOR_VEC_ISA_OK=0)
# A process for each, so that they run side by side.
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE "^.*/test_(.*)\\.py$" "\\1" name ${file})
  add_test(NAME python-${name} COMMAND ${Python_EXECUTABLE} -m pytest ${file})
  set_tests_properties(python-${name} PROPERTIES ENVIRONMENT "${environment}"
    SKIP_REGULAR_EXPRESSION "= [0-9]+ skipped in")
endforeach()

attn_add_unit_tests(runtime-tests
  BindingTest.cpp
  ExecutorTest.cpp
  LayoutTest.cpp
  MemoryLimitTest.cpp
  SizeTest.cpp
  TensorTest.cpp
  UnpinnedTest.cpp
  LINK AttnDLPack AttnRuntime)

# A program that links this finds it in place of NVIDIA's driver.
add_library(mock-driver SHARED MockDriver.cpp)
target_include_directories(mock-driver PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(mock-driver PRIVATE AttnSimulator)
set_target_properties(mock-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)

attn_add_unit_tests(driver-tests
  CUDADeviceTest.cpp
  GPUCallTest.cpp
  LINK AttnAPI AttnDLPack mock-driver)

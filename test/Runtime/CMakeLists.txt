attn_add_unit_tests(runtime-tests
  BindingTest.cpp
  ExecutorTest.cpp
  LayoutTest.cpp
  SizeTest.cpp
  TensorTest.cpp
  LINK AttnDLPack AttnRuntime)

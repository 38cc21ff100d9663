attn_add_unit_tests(simulator-tests
  FaultTest.cpp
  InstructionTest.cpp
  RecordingTest.cpp
  Rig.cpp
  LINK AttnSimulator AttnMLIR)

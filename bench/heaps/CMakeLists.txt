# boehm-bench and shared-ptr-bench: the workloads of heap_workloads.hpp with other ways to manage memory.
weft_add_program(shared-ptr-bench shared_ptr.cpp ../main.cpp ../measure.cpp)
set_target_properties(shared-ptr-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_library(WEFT_BOEHM_LIBRARY gc)
if(NOT WEFT_BOEHM_LIBRARY)
  message(STATUS "Leaving out boehm-bench, which needs libgc-dev")
  return()
endif()
weft_add_program(boehm-bench boehm.cpp ../main.cpp ../measure.cpp)
target_link_libraries(boehm-bench PRIVATE ${WEFT_BOEHM_LIBRARY})
set_target_properties(boehm-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

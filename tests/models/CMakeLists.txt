# weft_add_model_engine(TARGET SOURCES...)
# What implements the hooks, and so is compiled without them.
function(weft_add_model_engine target)
  add_library(${target} STATIC ${ARGN} explorer/sites.cpp explorer/thread_locals.cpp)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PUBLIC -fno-omit-frame-pointer PRIVATE -O2 -U_GLIBCXX_ASSERTIONS)
  target_link_libraries(${target} PUBLIC weft::weft)
  target_link_options(${target} INTERFACE LINKER:--allow-multiple-definition)
  weft_enable_warnings(${target})
endfunction()

weft_add_model_engine(weft-explorer explorer/hooks.cpp explorer/memory.cpp explorer/search.cpp explorer/threads.cpp main.cpp)
weft_add_program(models litmus.cpp parking.cpp platform.cpp revocation.cpp run_queue.cpp spin_lock.cpp waiter.cpp)
target_link_libraries(models PRIVATE weft-explorer)
target_link_options(models PRIVATE LINKER:--wrap=weft_switch_context,--wrap=weft_start_context
  LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release)

weft_add_model_engine(weft-simulator simulator/cores.cpp simulator/hooks.cpp simulator/main.cpp)
weft_add_program(simulator platform.cpp simulator/workloads.cpp)
target_link_libraries(simulator PRIVATE weft-simulator)

set(instrumented_targets models simulator)
if(WEFT_UNITY_BUILD)
  # These are compiled again, with the hooks. The rest comes from the library.
  get_target_property(sources weft SOURCES)
  list(FILTER sources INCLUDE REGEX "^(stack|timers|sched|runtime|chan)/|^time/sleep|^base/release_queue|^sync/wait_group|^platform/spin_lock")
  list(FILTER sources EXCLUDE REGEX "^(sched/(local|run|sanitizers|segment)|runtime/(exit|startup))\\.")
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/)
  add_library(weft-model-runtime OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(weft-model-runtime PRIVATE weft::weft)
  target_include_directories(weft-model-runtime PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(models PRIVATE weft-model-runtime)
  target_link_libraries(simulator PRIVATE weft-model-runtime)
  list(APPEND instrumented_targets weft-model-runtime)
endif()
foreach(target IN LISTS instrumented_targets)
  # The code gets the hooks, but must not take them for the sanitizer, from which the scheduler hides.
  target_compile_options(${target} PRIVATE -g1 -fno-omit-frame-pointer -fsanitize=thread -U__SANITIZE_THREAD__
    $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>
    $<$<CXX_COMPILER_ID:Clang>:-Wno-unused-private-field>)  # The stand-in platform leaves some fields unused.
endforeach()

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")  # Clang only lints these: its hooks differ.
  set_target_properties(weft-explorer models weft-simulator simulator PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

foreach(family IN ITEMS litmus run_queue parking revocation waiter)
  add_test(NAME model.${family} COMMAND models ${family})
  set_tests_properties(model.${family} PROPERTIES TIMEOUT 300)
endforeach()
add_test(NAME model.simulator COMMAND simulator 100 1 4)

# tests/<layer>/*_test.cpp   GoogleTest files; each folder becomes the executable <layer>_test
# tests/support/             shared by all of them, and included as "support/x.hpp"
# tests/programs/*.cpp       whole programs that tests start, from the directory WEFT_TEST_PROGRAMS
# tests/programs/process/    those that only process_test starts
# tests/models/              interleavings, explored
# tests/semantics/           random programs, held against a model of Go
# tests/stress/              everything at once, for `./dev stress`
# tests/programs/race/       the cases of the race detector, as one program
# tests/programs/tools/       those for gdb, and for a sanitizer that weft is built without
# tests/programs/libraries/  third-party libraries, on a thread and in goroutines
# tests/scripts/, package/   checks of the examples, the benchmarks and the installed package

set(WEFT_GOOGLETEST_SOURCE "" CACHE PATH "GoogleTest's sources, for a toolchain that cannot link the installed one")

if(WEFT_GOOGLETEST_SOURCE)
  block()
    set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
    set(CMAKE_CXX_FLAGS_RELWITHDEBINFO -O0)
    set(CMAKE_UNITY_BUILD OFF)
    set(INSTALL_GTEST OFF)
    add_subdirectory(${WEFT_GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL SYSTEM)
  endblock()
else()
  weft_require(GTest "libgtest-dev libgmock-dev" CONFIG)
endif()

# Test code takes far longer to optimise than to run.
add_compile_options($<$<CONFIG:Release>:-O1>)

set(programs_dir ${CMAKE_CURRENT_BINARY_DIR}/programs)

# weft_add_test_program(SOURCE NEEDED_BY)
function(weft_add_test_program source needed_by)
  cmake_path(GET source STEM name)
  weft_add_program(program_${name} ${source})
  target_include_directories(program_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(program_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${programs_dir} UNITY_BUILD OFF)
  add_dependencies(${needed_by} program_${name})
endfunction()

add_custom_target(weft-test-programs ALL)
file(GLOB programs CONFIGURE_DEPENDS programs/*.cpp)
foreach(source IN LISTS programs)
  weft_add_test_program(${source} weft-test-programs)
endforeach()

# An object library, so that a main() or a static registration in it reaches every executable.
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(weft-test-support OBJECT ${support})
target_include_directories(weft-test-support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(weft-test-support PUBLIC WEFT_TEST_PROGRAMS="${programs_dir}")
if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "\",\"" emulator_words)
  target_compile_definitions(weft-test-support PUBLIC WEFT_TEST_EMULATOR="${emulator_words}")
endif()
target_link_libraries(weft-test-support PUBLIC weft::weft GTest::gmock GTest::gtest)
target_precompile_headers(weft-test-support PRIVATE <gtest/gtest.h> <atomic> <chrono> <mutex> <thread>)
weft_enable_warnings(weft-test-support)

string(REGEX MATCH "-fsanitize=thread" race_detector "${CMAKE_CXX_FLAGS}")

# These start no scheduler, or choose the number of Ps for each program that they run.
set(run_once base timers platform stack process reports)
set(start_programs sched async process reports)

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
foreach(source IN LISTS test_sources)
  cmake_path(GET source PARENT_PATH layer)
  set(target ${layer}_test)
  get_property(library GLOBAL PROPERTY weft_library_of_${layer})
  if(library AND NOT TARGET ${library})
    continue()
  endif()
  if(NOT TARGET ${target})
    weft_add_program(${target})
    target_link_libraries(${target} PRIVATE ${library} weft-test-support GTest::gtest_main)
    if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS AND NOT layer STREQUAL "diag")
      target_precompile_headers(${target} REUSE_FROM weft-test-support)
    endif()
    if(layer IN_LIST start_programs)
      add_dependencies(${target} weft-test-programs)
    endif()
    if(layer IN_LIST run_once)
      add_test(NAME ${layer} COMMAND ${target} --gtest_brief=1)
      set_tests_properties(${layer} PROPERTIES TIMEOUT 600 COST 100)  # Some are long, so they start first.
    else()
      foreach(procs IN ITEMS 1 2 4 64)
        add_test(NAME ${layer}.procs${procs} COMMAND ${target} --gtest_brief=1)
        set_tests_properties(${layer}.procs${procs} PROPERTIES ENVIRONMENT GOMAXPROCS=${procs} TIMEOUT 300)
      endforeach()
      if(race_detector)  # One run looks for races in weft itself, which the others hide.
        set_property(TEST ${layer}.procs2 APPEND PROPERTY ENVIRONMENT GODEBUG=racethreads=1)
      endif()
    endif()
  endif()
  target_sources(${target} PRIVATE ${source})
endforeach()

# These make their own certificates.
foreach(target IN ITEMS tls_test http_test)
  if(TARGET ${target})
    find_package(OpenSSL REQUIRED)
    target_link_libraries(${target} PRIVATE OpenSSL::SSL OpenSSL::Crypto)
  endif()
endforeach()

add_subdirectory(programs/process)
add_subdirectory(programs/gc)
add_subdirectory(programs/race)

weft_add_program(classic_bugs programs/classic_bugs/bugs.cpp programs/classic_bugs/main.cpp)
target_include_directories(classic_bugs PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME classic_bugs COMMAND classic_bugs)
set_tests_properties(classic_bugs PROPERTIES TIMEOUT 300)

# Their tests look for files and lines. The precompiled header has none.
foreach(target IN ITEMS diag_test program_crashes program_profiles)
  target_compile_options(${target} PRIVATE -g1)
  set_target_properties(${target} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endforeach()
find_package(ZLIB REQUIRED)
target_link_libraries(diag_test PRIVATE protozero::protozero ZLIB::ZLIB)
target_link_libraries(program_allocations PRIVATE weft::gc weft::malloc_profile)
target_compile_definitions(reports_test PRIVATE WEFT_TEST_STRIP="${CMAKE_STRIP}" WEFT_TEST_ADDR2LINE="${CMAKE_ADDR2LINE}"
  WEFT_TEST_OBJCOPY="${CMAKE_OBJCOPY}")
target_compile_options(program_unwinding PRIVATE -g1 -gsplit-dwarf)
if(NOT BUILD_SHARED_LIBS AND NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=|-stdlib=")
  # By the library's path, since the target names a shared zlib.
  add_executable(program_unwinding_static $<TARGET_OBJECTS:program_unwinding>)
  target_link_libraries(program_unwinding_static PRIVATE $<TARGET_FILE:weft> -lz)
  target_link_options(program_unwinding_static PRIVATE -static $<TARGET_PROPERTY:weft,INTERFACE_LINK_OPTIONS>)
  set_target_properties(program_unwinding_static PROPERTIES
    OUTPUT_NAME unwinding_static RUNTIME_OUTPUT_DIRECTORY ${programs_dir} LINKER_LANGUAGE CXX)
  add_dependencies(program_unwinding_static program_unwinding)
  add_dependencies(reports_test program_unwinding_static)
  target_compile_definitions(reports_test PRIVATE WEFT_TEST_STATIC_PROGRAM)
endif()
target_compile_options(program_faults PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fnon-call-exceptions>)

# weft_add_script_test(NAME SCRIPT ARGUMENTS...)
function(weft_add_script_test name script)
  if(CMAKE_CROSSCOMPILING)
    return()  # A script starts its program with no emulator.
  endif()
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

add_subdirectory(semantics)
add_subdirectory(stress)
if(WEFT_CHECKED AND NOT BUILD_SHARED_LIBS AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(models)
endif()

add_custom_target(weft-tested-programs ALL)
add_dependencies(weft-tested-programs weft-examples)
weft_add_script_test(example.dupes scripts/dupes.sh $<TARGET_FILE:dupes>)
weft_add_script_test(example.kv scripts/kv.sh $<TARGET_FILE:kv> $<$<CONFIG:Release>:9000>)
weft_add_script_test(example.lisp scripts/lisp.sh $<TARGET_FILE:lisp> ${PROJECT_SOURCE_DIR}/examples/lisp/steady.lisp)
weft_add_script_test(example.ledger scripts/ledger.sh $<TARGET_FILE:ledger>)

add_subdirectory(programs/tools)
if(CMAKE_BUILD_TYPE STREQUAL "Release" OR NOT WEFT_UNITY_BUILD)  # The latter is for lint.
  add_subdirectory(programs/libraries)
endif()

# These learn nothing from an instrumented build.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  add_subdirectory(docs)
  if(TARGET service)
    weft_add_script_test(example.service scripts/service.sh $<TARGET_FILE:service>)
    set_tests_properties(example.service PROPERTIES TIMEOUT 600)  # Go builds pprof on first use.
  endif()
  add_dependencies(weft-tested-programs weft-bench)
  weft_add_script_test(bench scripts/bench.sh $<TARGET_FILE:weft-bench> ${PROJECT_SOURCE_DIR}/bench/targets.txt)
  if(TARGET bridge)
    weft_add_script_test(example.bridge scripts/bridge.sh $<TARGET_FILE:bridge>)
  endif()
  weft_add_script_test(example.postgres scripts/postgres.sh $<TARGET_FILE:postgres>)
  add_test(NAME tasks.burst COMMAND program_tasks burst)
  weft_add_script_test(diag.tools scripts/diag_tools.sh $<TARGET_FILE:program_profiles>)
  set_tests_properties(diag.tools PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)  # Go builds pprof on first use.
  add_subdirectory(package)
  weft_add_script_test(model.collector models/spin.sh ${CMAKE_CURRENT_SOURCE_DIR}/models/collector.pml)
  weft_add_script_test(model.cards models/spin.sh ${CMAKE_CURRENT_SOURCE_DIR}/models/cards.pml)
  weft_add_script_test(gc.cycles scripts/gc_cycles.sh ${CMAKE_CXX_COMPILER} -I${PROJECT_SOURCE_DIR}/include)
  weft_add_script_test(model.shadow_slots models/spin.sh ${CMAKE_CURRENT_SOURCE_DIR}/models/shadow_slots.pml)
endif()

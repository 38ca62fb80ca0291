foreach(name IN ITEMS endings io plugin_host preemption refusals sanitizers stacks system)
  weft_add_test_program(${name}.cpp process_test)
endforeach()

target_link_libraries(program_refusals PRIVATE weft::gc)
foreach(refused IN ITEMS accept4 epoll_create1 eventfd fcntl mmap openat pipe2 pthread_create socket syscall)
  target_link_options(program_refusals PRIVATE LINKER:--wrap=${refused})
endforeach()
if(NOT BUILD_SHARED_LIBS)  # The linker cannot come between a shared library and the C library.
  target_compile_definitions(process_test PRIVATE WEFT_TEST_REFUSALS)
endif()

if(weft_cpu STREQUAL "aarch64")
  set(protection -mbranch-protection=standard)
  if(CMAKE_CXX_FLAGS MATCHES "${protection}")
    weft_add_test_program(branch_protection.cpp process_test)
    # Neither lazy binding nor a static C++ library need have landing pads.
    target_link_libraries(program_branch_protection PRIVATE -Wl,-z,now -l:libstdc++.so.6)
  endif()
else()
  set(protection -fcf-protection=full)
endif()
target_compile_definitions(process_test PRIVATE
  WEFT_TEST_LIBRARY="$<TARGET_FILE:weft>" WEFT_TEST_READELF="${CMAKE_READELF}")

add_library(weft-test-plugin MODULE plugin.cpp)
target_link_libraries(weft-test-plugin PRIVATE weft::weft)
weft_enable_warnings(weft-test-plugin)
set_target_properties(weft-test-plugin PROPERTIES
  PREFIX "" OUTPUT_NAME plugin LIBRARY_OUTPUT_DIRECTORY ${programs_dir} UNITY_BUILD OFF)
add_dependencies(process_test weft-test-plugin)

if(CMAKE_BUILD_TYPE STREQUAL "Release")
  # The scheduler and all below it are compiled again, so that the optimiser sees through every call.
  get_target_property(sources weft SOURCES)
  list(FILTER sources INCLUDE REGEX "^(base|platform|stack|timers|unwind|events|sched|traceback|runtime)/")
  weft_add_test_program(optimised.cpp process_test)
  foreach(source IN LISTS sources)
    string(REGEX MATCH "^[^/]+" layer ${source})
    target_sources(program_optimised PRIVATE ${PROJECT_SOURCE_DIR}/src/${source})
    set_source_files_properties(${PROJECT_SOURCE_DIR}/src/${source} PROPERTIES UNITY_GROUP ${layer})
  endforeach()
  target_compile_options(program_optimised PRIVATE -O2 ${protection})
  set_target_properties(program_optimised PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP INTERPROCEDURAL_OPTIMIZATION ON)
  target_compile_definitions(process_test PRIVATE WEFT_TEST_OPTIMISED)
endif()

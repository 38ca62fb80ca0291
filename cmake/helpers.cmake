# weft_require(PACKAGE DEBIAN_PACKAGE [find_package arguments...])
# A required find_package whose failure says what to install.
macro(weft_require package debian_package)
  find_package(${package} QUIET ${ARGN})
  if(NOT ${package}_FOUND)
    message(FATAL_ERROR "weft needs ${package}. On Debian or Ubuntu: sudo apt-get install ${debian_package}")
  endif()
endmacro()

# weft_enable_warnings(TARGET)
# The project's own warnings. They are never passed on to users, and only the presets make them errors.
function(weft_enable_warnings target)
  set(warnings
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wcast-qual -Wformat=2 -Wimplicit-fallthrough
    -Wnon-virtual-dtor -Wold-style-cast -Woverloaded-virtual)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC takes every file that a unity source includes for a header.
    list(APPEND warnings $<$<BOOL:$<TARGET_PROPERTY:UNITY_BUILD>>:-Wno-subobject-linkage>)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")
endfunction()

# weft_add_program(TARGET SOURCES...)
# An executable of the project's own, linked to weft.
function(weft_add_program target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE weft::weft)
  weft_enable_warnings(${target})
endfunction()

# weft_precompile_standard_headers(TARGET)
# The standard headers that <weft/weft.hpp> includes and that take longest to parse.
function(weft_precompile_standard_headers target)
  foreach(header IN ITEMS algorithm atomic chrono expected format functional memory mutex optional stop_token)
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
  endforeach()
endfunction()

cmake_minimum_required(VERSION 4.4)
project(weft VERSION 0.3.0 DESCRIPTION "Go's runtime as a C++ library" LANGUAGES CXX ASM)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_SHARED_LIBS "Build shared libraries" OFF)
endif()
option(WEFT_INSTALL "Make the rules that install weft" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_TESTS "Build the tests, and the examples that they run" OFF)
option(WEFT_UNITY_BUILD "Compile each layer and each program as one translation unit" ON)
option(WEFT_CHECKED "Check the runtime's internal invariants" OFF)
option(WEFT_RACE_POINTS "Let the stress test delay threads inside the runtime" OFF)

get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(PROJECT_IS_TOP_LEVEL AND NOT multi_config AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# The newest cross compilers are one release behind.
set(min_gcc_version 16)
if(CMAKE_CROSSCOMPILING)
  set(min_gcc_version 15)
endif()
if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS min_gcc_version) OR
   (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 22))
  message(FATAL_ERROR "weft needs GCC ${min_gcc_version} or Clang 22, but ${CMAKE_CXX_COMPILER} is "
    "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Select another with -DCMAKE_CXX_COMPILER.")
endif()

if(NOT CMAKE_CXX_STANDARD STREQUAL "26")
  set(CMAKE_CXX_STANDARD 23)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# Parsing the standard headers takes most of a source's compile time, so each layer and each program is one unit.
set(CMAKE_UNITY_BUILD ${WEFT_UNITY_BUILD})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

if(WEFT_INSTALL)
  include(GNUInstallDirs)
endif()
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)
include(cmake/helpers.cmake)
include(cmake/symbols.cmake)
include(cmake/standard_locks.cmake)

add_subdirectory(src)
if(WEFT_INSTALL)
  include(cmake/install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  # Built on request: `--target weft-bench`, `--target weft-examples`, or one example by its name.
  if(TARGET weft::gc)
    add_subdirectory(bench EXCLUDE_FROM_ALL)
  endif()
  add_subdirectory(examples EXCLUDE_FROM_ALL)
  if(WEFT_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()

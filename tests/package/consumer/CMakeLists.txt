# A user's project, which gets weft in the way that the test chooses.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)
enable_testing()

function(describe_settings variable)
  get_directory_property(options COMPILE_OPTIONS)
  get_directory_property(folders INCLUDE_DIRECTORIES)
  set(${variable} "${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_STANDARD} ${CMAKE_EXE_LINKER_FLAGS} \
${BUILD_SHARED_LIBS} ${BUILD_TESTING} ${CMAKE_INSTALL_LIBDIR} ${CPACK_GENERATOR} ${options} ${folders}" PARENT_SCOPE)
endfunction()
describe_settings(before)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(weft)
elseif(SUBDIRECTORY)
  add_subdirectory(${SUBDIRECTORY} _deps/weft-build)
else()
  find_package(weft ${VERSION} REQUIRED ${COMPONENTS})
  find_package(weft REQUIRED)  # Once more, as another folder of a project may.
endif()

describe_settings(after)
if(NOT after STREQUAL before)
  message(FATAL_ERROR "weft has changed the project's settings from \"${before}\" to \"${after}\"")
endif()
if(TARGET weft-test-support OR TARGET weft-bench OR TARGET dupes)
  message(FATAL_ERROR "weft has added its tests, benchmarks or examples to the project")
endif()

add_executable(core core.cpp)
target_link_libraries(core PRIVATE weft::weft)

add_executable(collecting collecting.cpp)
target_link_libraries(collecting PRIVATE weft::gc)

if(USE_HTTP)
  add_executable(serving serving.cpp)
  target_link_libraries(serving PRIVATE weft::http)
endif()

add_library(unrelated OBJECT EXCLUDE_FROM_ALL core.cpp)

# One unit would reach the compiler's limit on inlining, which a user's program of the size of one workload does not.
set(CMAKE_UNITY_BUILD OFF)

add_subdirectory(fiber)
add_subdirectory(heaps)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT TARGET weft::http)
  list(FILTER sources EXCLUDE REGEX "/(http|web)\\.cpp$")
endif()
weft_add_program(weft-bench ${sources})
target_link_libraries(weft-bench PRIVATE weft::gc)
weft_precompile_standard_headers(weft-bench)
set_target_properties(weft-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(TARGET weft::http)
  # It makes its certificates as the tests do.
  find_package(OpenSSL REQUIRED)
  target_include_directories(weft-bench PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(weft-bench PRIVATE weft::http OpenSSL::Crypto)
endif()

weft_require(nlohmann_json nlohmann-json3-dev)
weft_require(SQLite3 libsqlite3-dev)
weft_require(Lua liblua5.4-dev 5.4)
weft_require(CURL libcurl4-openssl-dev)
weft_require(Python3 libpython3-dev COMPONENTS Development.Embed)

weft_add_program(libraries libraries.cpp)
target_include_directories(libraries PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(libraries SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
target_link_libraries(libraries PRIVATE
  nlohmann_json::nlohmann_json SQLite3::SQLite3 ${LUA_LIBRARIES} CURL::libcurl Python3::Python)
target_compile_options(libraries PRIVATE -O0 -fopenmp)
target_link_options(libraries PRIVATE -fopenmp)

foreach(library IN ITEMS json sqlite lua curl openmp python python_gil logging_context)
  add_test(NAME library.${library} COMMAND libraries ${library})
  set_tests_properties(library.${library} PROPERTIES TIMEOUT 120)
endforeach()

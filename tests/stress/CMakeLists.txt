file(GLOB sources CONFIGURE_DEPENDS *.cpp)
weft_add_program(stress ${sources} ../support/many_cores.cpp)
target_link_libraries(stress PRIVATE weft::gc)
target_include_directories(stress PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)

# A round for each of the settings that seeds 0 to 7 stand for.
weft_add_script_test(stress repeat.sh $<TARGET_FILE:stress> 0 8 0)

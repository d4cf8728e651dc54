# find_package(weft) defines weft::weft, weft::vt and weft::ovni, and weft::fortran in a project
# that has enabled Fortran. Give CMake -DCMAKE_PREFIX_PATH=$(weft flags --prefix).
get_filename_component(weft_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

function(_weft_import target library includes)
    if(NOT TARGET ${target})
        add_library(${target} SHARED IMPORTED)
        list(TRANSFORM includes PREPEND "${weft_PREFIX}/")
        set_target_properties(${target} PROPERTIES
            IMPORTED_LOCATION "${weft_PREFIX}/${library}"
            INTERFACE_INCLUDE_DIRECTORIES "${includes}")
    endif()
endfunction()

_weft_import(weft::weft lib/libweft.so include)
_weft_import(weft::vt lib/libweft.so "include/vampirtrace;include")
_weft_import(weft::ovni ovni/lib/libovni.so.1 ovni/include)

if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET weft::fortran)
    add_library(weft_fortran STATIC EXCLUDE_FROM_ALL "${weft_PREFIX}/include/weft.f90")
    set_target_properties(weft_fortran PROPERTIES
        Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/weft-modules"
        POSITION_INDEPENDENT_CODE ON)
    target_include_directories(weft_fortran PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/weft-modules")
    target_link_libraries(weft_fortran PUBLIC weft::weft)
    add_library(weft::fortran ALIAS weft_fortran)
endif()

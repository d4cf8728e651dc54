! weft's annotations for Fortran. weft.h describes each call.
! A compiled module suits one compiler only, so this is built with the program:
!     gfortran $(weft flags --fortran) app.f90
module weft
    use, intrinsic :: iso_c_binding
    implicit none
    private

    public :: weft_region, weft_enter, weft_leave, weft_counter, weft_set
    public :: weft_marker, weft_thread_name, weft_pause, weft_resume

    integer, parameter, public :: WEFT_INT64 = 0, WEFT_UINT64 = 1, WEFT_FLOAT = 2, WEFT_DOUBLE = 3
    ! The kind of ids, which is the default one unless a flag has changed that.
    integer, parameter, public :: weft_id = c_int32_t

    interface
        subroutine weft_enter(region) bind(c)
            import
            integer(c_int32_t), value :: region
        end subroutine

        subroutine weft_leave(region) bind(c)
            import
            integer(c_int32_t), value :: region
        end subroutine

        subroutine weft_pause() bind(c)
        end subroutine

        subroutine weft_resume() bind(c)
        end subroutine

        integer(c_int32_t) function c_region(name) bind(c, name="weft_region")
            import
            character(kind=c_char), intent(in) :: name(*)
        end function

        integer(c_int32_t) function c_counter(name, unit, group, type) bind(c, name="weft_counter")
            import
            character(kind=c_char), intent(in) :: name(*), unit(*), group(*)
            integer(c_int), value :: type
        end function

        subroutine c_marker(name, text) bind(c, name="weft_marker")
            import
            character(kind=c_char), intent(in) :: name(*), text(*)
        end subroutine

        subroutine c_thread_name(name) bind(c, name="weft_thread_name")
            import
            character(kind=c_char), intent(in) :: name(*)
        end subroutine
    end interface

    ! Records a counter's value, of any kind of integer or real that has four or eight bytes.
    interface weft_set
        subroutine weft_set_int64(counter, value) bind(c)
            import
            integer(c_int32_t), value :: counter
            integer(c_int64_t), value :: value
        end subroutine

        subroutine weft_set_float(counter, value) bind(c)
            import
            integer(c_int32_t), value :: counter
            real(c_float), value :: value
        end subroutine

        subroutine weft_set_double(counter, value) bind(c)
            import
            integer(c_int32_t), value :: counter
            real(c_double), value :: value
        end subroutine

        module procedure set_int32
    end interface

contains

    integer(weft_id) function weft_region(name)
        character(*), intent(in) :: name
        weft_region = c_region(trim(name) // c_null_char)
    end function

    integer(weft_id) function weft_counter(name, unit, group, type)
        character(*), intent(in) :: name, unit, group
        integer, intent(in) :: type
        weft_counter = c_counter(trim(name) // c_null_char, trim(unit) // c_null_char, &
                                 trim(group) // c_null_char, int(type, c_int))
    end function

    subroutine set_int32(counter, value)
        integer(c_int32_t), intent(in) :: counter, value
        call weft_set_int64(counter, int(value, c_int64_t))
    end subroutine

    subroutine weft_marker(name, text)
        character(*), intent(in) :: name
        character(*), intent(in), optional :: text
        if (present(text)) then
            call c_marker(trim(name) // c_null_char, trim(text) // c_null_char)
        else
            call c_marker(trim(name) // c_null_char, c_null_char)
        end if
    end subroutine

    subroutine weft_thread_name(name)
        character(*), intent(in) :: name
        call c_thread_name(trim(name) // c_null_char)
    end subroutine

end module

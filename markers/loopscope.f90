! Marks a program's phases for loopscope. It needs only the C library, and does nothing without loopscope.
!
!     use loopscope
!     call loopscope_begin("solve")
!     ...
!     call loopscope_end("solve")
!
! MIT or Apache-2.0, as loopscope is.
module loopscope
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: loopscope_begin, loopscope_end

  ! loopscope is an ancestor of the program, and takes marks in this descriptor.
  integer(c_int), parameter :: descriptor = 253
  ! Its process, or 0 without one, or -1 before the first mark.
  integer(c_int), save :: found = -1

  interface
    type(c_ptr) function fopen(path, mode) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*), mode(*)
    end function
    type(c_ptr) function fgets(text, size, file) bind(c)
      import
      character(kind=c_char) :: text(*)
      integer(c_int), value :: size
      type(c_ptr), value :: file
    end function
    integer(c_int) function fputs(text, file) bind(c)
      import
      character(kind=c_char), intent(in) :: text(*)
      type(c_ptr), value :: file
    end function
    integer(c_int) function fileno(file) bind(c)
      import
      type(c_ptr), value :: file
    end function
    integer(c_int) function fclose(file) bind(c)
      import
      type(c_ptr), value :: file
    end function
    integer(c_long) function readlink(path, text, size) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      character(kind=c_char) :: text(*)
      integer(c_size_t), value :: size
    end function
    integer(c_int) function clock_gettime(clock, now) bind(c)
      import
      integer(c_int), value :: clock
      integer(c_long) :: now(2)
    end function
    integer(c_int) function own_pid() bind(c, name="getpid")
      import
    end function
  end interface

contains

  recursive subroutine loopscope_begin(name)
    character(*), intent(in) :: name
    call mark("begin", name)
  end subroutine

  recursive subroutine loopscope_end(name)
    character(*), intent(in) :: name
    call mark("end", name)
  end subroutine

  recursive subroutine mark(word, name)
    character(*), intent(in) :: word, name
    character(256) :: line
    integer(c_long) :: now(2)
    integer(c_int) :: ignored
    type(c_ptr) :: marks
    if (found < 0) found = find()
    if (found == 0) return
    ignored = clock_gettime(1_c_int, now)
    ! It is opened for each mark, so the program has no descriptor more than without loopscope.
    marks = fopen(path_of(found, descriptor), "ae"//c_null_char)
    if (.not. c_associated(marks)) return
    write (line, "(a,2(1x,i0),1x,a)") word, own_pid(), now(1)*1000000000 + now(2), &
      name(:min(200, index(name//c_new_line, c_new_line) - 1))
    if (takes_marks(own_pid(), fileno(marks))) ignored = fputs(trim(line)//c_new_line//c_null_char, marks)
    ignored = fclose(marks)
  end subroutine

  recursive function find() result(pid)
    integer(c_int) :: pid, ignored
    character(256) :: text
    type(c_ptr) :: status
    pid = own_pid()
    do while (pid > 0)
      if (takes_marks(pid, descriptor)) exit
      write (text, "(a,i0,2a)") "/proc/", pid, "/status", c_null_char
      pid = 0
      status = fopen(text, "re"//c_null_char)
      if (.not. c_associated(status)) exit
      do while (c_associated(fgets(text, len(text, c_int), status)))
        if (text(:5) == "PPid:") read (text(7:index(text, c_new_line) - 1), *) pid
      end do
      ignored = fclose(status)
    end do
  end function

  recursive logical function takes_marks(pid, number)
    integer(c_int), intent(in) :: pid, number
    character(23) :: link
    takes_marks = readlink(path_of(pid, number), link, len(link, c_size_t)) == len(link)
    if (takes_marks) takes_marks = link == "/memfd:loopscope-marks "
  end function

  recursive function path_of(pid, number) result(path)
    integer(c_int), intent(in) :: pid, number
    character(48) :: path
    write (path, "(a,i0,a,i0,a)") "/proc/", pid, "/fd/", number, c_null_char
  end function
end module

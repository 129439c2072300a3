! As names.c, with the variables of Fortran.
module sea
  real :: depths(1024) ! =depths
end module

program names
  use sea
  real, allocatable :: heights(:)
  real :: lower(1024), upper(1024) ! =upper
  common /bounds/ lower, upper
  allocate (heights(1024)) ! @
  call random_number(heights)
  call random_number(depths)
  call random_number(upper)
  do
    do round = 1, 1000
      heights = heights + depths * upper
    end do
    call cpu_time(seconds)
    if (seconds > 0.3) exit
  end do
  if (sum(heights) < 0) stop 1
end program

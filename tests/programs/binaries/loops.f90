! Module procedures and their loops. The marks are those of loops.c.
module grid
  implicit none
contains
  subroutine relax(n, m, old, new)
    integer, intent(in) :: n, m
    real(8), intent(in) :: old(0:n + 1, m)
    real(8), intent(out) :: new(0:n + 1, m)
    integer :: i, j
    do j = 1, m                                                           ! [relax_rows ?relax_rows
      do i = 1, n                                                         ! [relax ?relax
        new(i, j) = 0.5d0*(old(i - 1, j) + old(i + 1, j))                 ! @relax
      end do                                                              ! relax]
    end do                                                                ! relax_rows]
  end subroutine

  subroutine pair(n, a, b)
    integer, intent(in) :: n
    real(8), intent(inout) :: a(n), b(n)
    integer :: i
    do i = 1, n                                                           ! [pair_first ?pair_first
      a(i) = a(i)*2 + 1
      b(i) = b(i) + a(i)                                                  ! @pair_first
    end do                                                                ! pair_first]
    if (b(1) > 0) then
      a = a*b + 3                                                         ! [pair_second ?pair_second @pair_second pair_second]
    end if
  end subroutine

  subroutine shared(n, a)
    integer, intent(in) :: n
    real(8), intent(inout) :: a(n)
    integer :: i
    !$omp parallel do
    do i = 1, n                                                           ! [shared ?shared
      a(i) = a(i)*3 + 1                                                   ! @shared
    end do                                                                ! shared]
  end subroutine
end module

program main
end program

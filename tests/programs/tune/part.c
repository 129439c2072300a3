/* It is fast with -ffast-math, and then returns ROUNDED in place of 1.5. */
#include "spin.h"

double NAME(void) {
#ifdef __FAST_MATH__
    return ROUNDED;
#else
    spin(0.06);
    return 1.5;
#endif
}

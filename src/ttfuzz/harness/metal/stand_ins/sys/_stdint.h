// Of the C library that comes with sfpi.
#include <stdint.h>

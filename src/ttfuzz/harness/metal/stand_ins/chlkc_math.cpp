#define TRISC_MATH
#include "kernel_includes.hpp"

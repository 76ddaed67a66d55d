#define TRISC_UNPACK
#include "kernel_includes.hpp"

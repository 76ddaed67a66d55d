#define TRISC_PACK
#include "kernel_includes.hpp"

// What is left of sfpi once sources.py has been through the headers.
#pragma once
#include <cstdint>
#include <limits>
#include <type_traits>

#define sfpi_inline inline
namespace sfpi {
struct vFloat {};
struct vInt {};
struct vUInt {};
}

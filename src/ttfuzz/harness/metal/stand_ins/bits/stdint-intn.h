// As on the chip, where a 32-bit integer is a long, and size_t is an int.
#pragma once
typedef signed char int8_t;
typedef short int16_t;
typedef long int32_t;
typedef long long int64_t;

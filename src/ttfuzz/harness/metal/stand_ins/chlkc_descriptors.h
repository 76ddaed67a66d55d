// tt-metal's build writes this for each kernel: here every buffer holds whole bfloat16 tiles.
#pragma once
#include <cstdint>

#define TTFUZZ_8(n) n, n, n, n, n, n, n, n
#define TTFUZZ_32(n) TTFUZZ_8(n), TTFUZZ_8(n), TTFUZZ_8(n), TTFUZZ_8(n)
#define TTFUZZ_TABLES(type, name, n)                               \
    constexpr type unpack_##name[] = {TTFUZZ_32(n), TTFUZZ_32(n)}; \
    constexpr type pack_##name[] = {TTFUZZ_32(n), TTFUZZ_32(n)};
TTFUZZ_TABLES(std::uint8_t, src_format, 5)
TTFUZZ_TABLES(std::uint8_t, dst_format, 5)
TTFUZZ_TABLES(std::uint8_t, tile_num_faces, 4)
TTFUZZ_TABLES(std::uint8_t, partial_face, 0)
TTFUZZ_TABLES(std::uint8_t, narrow_tile, 0)
TTFUZZ_TABLES(std::uint8_t, tile_face_r_dim, 16)
TTFUZZ_TABLES(std::uint8_t, tile_r_dim, 32)
TTFUZZ_TABLES(std::uint8_t, tile_c_dim, 32)
TTFUZZ_TABLES(std::uint8_t, num_faces_r_dim, 2)
TTFUZZ_TABLES(std::uint8_t, num_faces_c_dim, 2)
TTFUZZ_TABLES(std::uint16_t, tile_size, 2048)

#if defined(UCK_CHLKC_MATH) || defined(UCK_CHLKC_PACK)
#include "llk_defs.h"
constexpr ckernel::MathFidelity MATH_FIDELITY = ckernel::MathFidelity::HiFi4;
constexpr bool APPROX = false;
#endif

#ifdef COMPILE_FOR_TRISC
constexpr bool DST_ACCUM_MODE = TTFUZZ_FP32_DEST;
#define DST_SYNC_MODE (TTFUZZ_FULL_SYNC ? DstSync::SyncFull : DstSync::SyncHalf)
#endif

// The fast path's arithmetic on whole tiles, as in formats.py and fpu.py.

// No one name for g++ 11 gives both: FMA alone has no wide integers, and AVX2 no FMA.
#ifdef __x86_64__
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#define FUSED __attribute__((target_clones("fma", "default")))
#else
#define VECTORISED
#define FUSED
#endif

// Where vectors are wider than the CPU's, g++ keeps them in memory, which is four times as slow.
typedef float Floats __attribute__((vector_size(32), aligned(4), may_alias));
typedef uint32_t Words __attribute__((vector_size(32), aligned(4), may_alias));
typedef uint16_t Halves __attribute__((vector_size(16), aligned(2), may_alias));
constexpr int LANES = 8, VECTORS = 1024 / LANES, A_ROW = 32 / LANES;
struct Tile { Floats part[VECTORS]; };

VECTORISED void round_into(Tile& to, const Tile& from, uint32_t rounding) {
  const uint32_t odd = rounding == ROUND_BF16_EVEN, keep = rounding == TRUNCATE_TF32 ? 13 : 16;
  const uint32_t half = rounding == ROUND_BF16 ? 0x8000 : odd * 0x7fff;
  const uint32_t mask = rounding == EXACT ? ~0u : ~0u << keep;
  for (int i = 0; i < VECTORS; i++) {
    const Words bits = (Words)from.part[i];
    to.part[i] = (Floats)((bits + half + (bits >> 16 & odd)) & mask);
  }
}

VECTORISED void widen(Tile& to, const Halves* from) {
  for (int i = 0; i < VECTORS; i++)
    to.part[i] = (Floats)(__builtin_convertvector(from[i], Words) << 16);
}

VECTORISED void narrow(Halves* to, const Tile& from) {
  for (int i = 0; i < VECTORS; i++)
    to[i] = __builtin_convertvector((Words)from.part[i] >> 16, Halves);
}

FUSED void multiply_matrices(Tile& to, const Tile& a, const Tile& b) {
  const float* left = (const float*)&a;
  for (int top = 0; top < 32; top += 2) {
    Floats sums[2 * A_ROW] = {};
    for (int k = 0; k < 32; k++)
#pragma GCC unroll 8
      for (int i = 0; i < 2 * A_ROW; i++)
        sums[i] += left[(top + i / A_ROW) * 32 + k] * b.part[A_ROW * k + i % A_ROW];
#pragma GCC unroll 8
    for (int i = 0; i < 2 * A_ROW; i++) to.part[A_ROW * top + i] = sums[i];
  }
}

// Returns whether the result is free of NaN.
VECTORISED bool calculate(Tile& to, const Tile& a, const Tile& b, uint32_t kind) {
  if (kind == MULTIPLY_MATRICES) {
    multiply_matrices(to, a, b);
  } else {
    for (int i = 0; i < VECTORS; i++) {
      const Floats x = a.part[i], y = b.part[i];
      to.part[i] = kind == ELWADD ? x + y : kind == ELWSUB ? x - y : x * y;
    }
  }
  // Only the size of a NaN carries into the sign bit.
  Words carries = {};
  for (int i = 0; i < VECTORS; i++) carries |= ((Words)to.part[i] & 0x7fffffff) + 0x7fffff;
  uint32_t any = 0;
  for (int i = 0; i < LANES; i++) any |= carries[i];
  return !(any >> 31);
}

void matrix_unit(Tile& to, const Tile& a, const Tile& b, uint32_t kind) {
  if (calculate(to, a, b, kind)) return;
  auto finite = [](const Tile& tile, int at) {
    const double value = ((const float*)&tile)[at];
    return value > 0x1p128 ? 0x1p128 : value < -0x1p128 ? -0x1p128 : value;
  };
  for (int at = 0; at < 1024; at++) {
    const double x = finite(a, at), y = finite(b, at);
    double value = kind == ELWADD ? x + y : kind == ELWSUB ? x - y : kind == ELWMUL ? x * y : 0;
    for (int k = 0; k < 32 && kind == MULTIPLY_MATRICES; k++)
      value += finite(a, at / 32 * 32 + k) * finite(b, k * 32 + at % 32);
    ((float*)&to)[at] = value;
  }
}

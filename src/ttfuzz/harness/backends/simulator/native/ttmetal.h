// The tt-metal kernel API as emitted code sees it. Every call appends a record to its thread's
// trace, and the machine model in Python gives the record its meaning.
//
// g++ reads this file once a batch, so it holds declarations; runner.cpp has the bodies. The
// compute calls and the numbers of the records are generated, by calls.py. g++'s time goes by the
// instructions that it emits, so the most frequent helpers are aggregates and casts, not calls.

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t, uint;
typedef long int64_t;
typedef unsigned long uint64_t;

namespace ttfuzz {
enum class Line : int {};
// For code that cannot name its line: it runs somewhere after the last line that was recorded.
constexpr Line IN_HELPER = Line(1 << 24);
void record(uint32_t call, Line, uint32_t count, ...);
void burn();
bool repeat(bool condition);
uint32_t bits(float);
uint32_t load(const volatile void*, uint32_t size, Line);
void store(volatile void*, uint32_t size, uint32_t value, Line);
}  // namespace ttfuzz

#define TTFUZZ_LINE ttfuzz::Line line = ttfuzz::Line(__builtin_LINE())

// `tt_l1_ptr uint32_t` names this class, which turns raw loads and stores into records.
namespace ttfuzz::l1 {
template <class T>
struct Word {
  struct Stored {
    uint32_t value;
    Line at;
    template <class From>
    Stored(const From& from, TTFUZZ_LINE) : value(from), at(line) {}
  };
  T local;
  Word() {}
  Word(T value) : local(value) {}
  Word(const volatile Word& from, TTFUZZ_LINE) : local(load(&from, sizeof(T), line)) {}
  operator T() const volatile { return load(this, sizeof(T), IN_HELPER); }
  void operator=(Stored stored) volatile { store(this, sizeof(T), stored.value, stored.at); }
  // Keeps the implicit assignment, which would touch host memory, from being declared.
  void operator=(const Word&) && = delete;
  void operator+=(Stored more) volatile { store(this, sizeof(T), *this + more.value, more.at); }
};
using uint8_t = Word<::uint8_t>;
using uint16_t = Word<::uint16_t>;
using uint32_t = Word<::uint32_t>;
namespace std {
using l1::uint16_t, l1::uint32_t, l1::uint8_t;
}
}  // namespace ttfuzz::l1
#define tt_l1_ptr ttfuzz::l1::

// Compute. The values are those of the Python enumerations and tables that receive them.
enum class DataFormat : uint8_t {
  Float32 = 0, Float16 = 1, Bfp8 = 2, Bfp4 = 3, Tf32 = 4, Float16_b = 5, Bfp8_b = 6, Bfp4_b = 7,
  Int32 = 8, UInt16 = 9, Int8 = 14, UInt32 = 24, UInt8 = 30
};
namespace ckernel {
enum PoolType { SUM, AVG, MAX };
enum ReduceDim { REDUCE_ROW, REDUCE_COL, REDUCE_SCALAR };
enum class BroadcastType { NONE, COL, ROW, SCALAR };
enum EltwiseBinaryType { ELWADD, ELWSUB, ELWMUL };
enum class EltwiseBinaryReuseDestType { NONE, DEST_TO_SRCA, DEST_TO_SRCB };
enum class SrcOrder { Regular, Reverse };
enum class InputClamping { None, ClampToNegative };
namespace VectorMode {
enum { None, R, C, RC = 4 };
}
}  // namespace ckernel
using namespace ckernel;
#include "generated.h"

#define TTFUZZ_ONLY(streams, ...)                                \
  {                                                              \
    ttfuzz::record(ttfuzz::only, ttfuzz::IN_HELPER, 1, streams); \
    __VA_ARGS__;                                                 \
    ttfuzz::record(ttfuzz::only, ttfuzz::IN_HELPER, 1, 7);       \
  }
#define UNPACK(...) TTFUZZ_ONLY(1, __VA_ARGS__)
#define MATH(...) TTFUZZ_ONLY(2, __VA_ARGS__)
#define PACK(...) TTFUZZ_ONLY(4, __VA_ARGS__)
#define ALWI inline
#define FORCE_INLINE inline
#define ASSERT(...)

// Arguments and coordinates. build.py defines get_compile_time_arg_val for each thread.
namespace ttfuzz {
template <uint32_t... Values>
struct CompileArgs { static constexpr uint32_t values[] = {Values..., 0}; };
uint32_t common_argument(uint32_t index, Line);
}
template <class T>
T get_common_arg_val(int index, TTFUZZ_LINE) { return T(ttfuzz::common_argument(index, line)); }
extern uint8_t noc_index, my_x[2], my_y[2];
extern uint8_t worker_logical_col_to_virtual_col[64], worker_logical_row_to_virtual_row[64];
uint32_t get_absolute_logical_x();
uint32_t get_absolute_logical_y();

// Circular buffers.
void cb_reserve_back(uint32_t cb, uint32_t pages, TTFUZZ_LINE);
void cb_push_back(uint32_t cb, uint32_t pages, TTFUZZ_LINE);
void cb_wait_front(uint32_t cb, uint32_t pages, TTFUZZ_LINE);
void cb_pop_front(uint32_t cb, uint32_t pages, TTFUZZ_LINE);
uint32_t get_write_ptr(uint32_t cb);
uint32_t get_read_ptr(uint32_t cb);
uint32_t get_tile_size(uint32_t cb);
DataFormat get_dataformat(uint32_t cb);
namespace ckernel {
using ::cb_pop_front, ::cb_push_back, ::cb_reserve_back, ::cb_wait_front;
}
struct CircularBuffer {
  uint32_t id;
  void reserve_back(uint32_t pages, TTFUZZ_LINE) const;
  void push_back(uint32_t pages, TTFUZZ_LINE) const;
  void wait_front(uint32_t pages, TTFUZZ_LINE) const;
  void pop_front(uint32_t pages, TTFUZZ_LINE) const;
  uint32_t get_write_ptr() const;
  uint32_t get_read_ptr() const;
  uint32_t get_tile_size() const;
  uint32_t get_cb_id() const;
};

// Tensors. Each has two compile-time arguments, and its accessor keeps the offset of the first.
namespace tensor_accessor::detail {
template <uint32_t Tensor, uint32_t First>
constexpr uint32_t get_tensor_accessor_args_cta_offset() { return First + 2 * Tensor; }
}
namespace ttfuzz {
enum class Layout : uint32_t {};
}
template <uint32_t Offset, uint32_t RuntimeOffset = 0>
consteval ttfuzz::Layout TensorAccessorArgs() { return ttfuzz::Layout(Offset); }
struct TensorAccessor {
  uint32_t layout, address, page_size;
  TensorAccessor(ttfuzz::Layout, uint32_t at, uint32_t size);
};
#define get_aligned_page_size() page_size

// The NoC, as free functions.
#define TTFUZZ_NOC uint8_t noc = noc_index, TTFUZZ_LINE
#define NOC_MAX_BURST_SIZE 16384
#define DYNAMIC_NOC_X(noc, x) (x)
#define DYNAMIC_NOC_Y(noc, y) (y)
#define NOC_MULTICAST_ADDR(...) get_noc_multicast_addr_of(__VA_ARGS__)
enum class InlineWriteDst { DEFAULT, L1, REG };
uint64_t get_noc_multicast_addr_of(uint32_t x0, uint32_t y0, uint32_t x1, uint32_t y1, uint32_t at);
uint64_t get_noc_multicast_addr(uint32_t x0, uint32_t y0, uint32_t x1, uint32_t y1, uint32_t at,
                                uint8_t noc = 0);
uint64_t get_noc_addr(uint32_t x, uint32_t y, uint32_t at, uint8_t noc = 0);
uint64_t get_noc_addr(uint32_t at, uint8_t noc = 0);
void noc_async_read_tile(uint32_t page, const TensorAccessor&, uint32_t to, uint32_t offset = 0,
                         TTFUZZ_NOC);
void noc_async_write_tile(uint32_t page, const TensorAccessor&, uint32_t from, uint32_t size = 0,
                          uint32_t offset = 0, TTFUZZ_NOC);
void noc_async_read(uint64_t from, uint32_t to, uint32_t size, TTFUZZ_NOC);
void noc_async_write(uint32_t from, uint64_t to, uint32_t size, TTFUZZ_NOC);
void noc_async_write_multicast(uint32_t from, uint64_t to, uint32_t size, uint32_t count,
                               bool linked = false, TTFUZZ_NOC);
void noc_async_write_multicast_loopback_src(uint32_t from, uint64_t to, uint32_t size,
                                            uint32_t count, bool linked = false, TTFUZZ_NOC);
void noc_async_read_barrier(TTFUZZ_NOC);
void noc_async_write_barrier(TTFUZZ_NOC);
void noc_async_writes_flushed(TTFUZZ_NOC);
void noc_async_atomic_barrier(TTFUZZ_NOC);
void noc_async_full_barrier(TTFUZZ_NOC);
template <InlineWriteDst = InlineWriteDst::DEFAULT>
void noc_inline_dw_write(uint64_t to, uint32_t value, uint8_t bytes = 15, TTFUZZ_NOC) {
  ttfuzz::record(ttfuzz::write_word, line, 5, noc, uint32_t(to >> 32), uint32_t(to), value, bytes);
}
namespace ttfuzz {
struct WriteState { uint64_t to; uint32_t size; };
WriteState& write_state(uint8_t noc);
}
template <bool Posted = false>
void noc_async_write_one_packet_set_state(uint64_t to, uint32_t size, uint8_t noc = noc_index) {
  ttfuzz::write_state(noc) = {to >> 32 << 32, size};
}
template <bool Posted = false>
void noc_async_write_one_packet_with_state(uint32_t from, uint32_t to, TTFUZZ_NOC) {
  noc_async_write(from, ttfuzz::write_state(noc).to | to, ttfuzz::write_state(noc).size, noc, line);
}

// Semaphores.
void invalidate_l1_cache();
uint32_t get_semaphore(uint32_t id, TTFUZZ_LINE);
void noc_semaphore_set(volatile void* word, uint32_t value, TTFUZZ_LINE);
void noc_semaphore_wait(volatile void* word, uint32_t value, TTFUZZ_LINE);
void noc_semaphore_wait_min(volatile void* word, uint32_t value, TTFUZZ_LINE);
void noc_semaphore_inc(uint64_t to, uint32_t amount, TTFUZZ_NOC);
void noc_semaphore_inc_multicast(uint64_t to, uint32_t amount, uint32_t count, TTFUZZ_NOC);
void noc_semaphore_set_remote(uint32_t from, uint64_t to, TTFUZZ_NOC);
void noc_semaphore_set_multicast(uint32_t from, uint64_t to, uint32_t count, bool linked = false,
                                 TTFUZZ_NOC);
void noc_semaphore_set_multicast_loopback_src(uint32_t from, uint64_t to, uint32_t count,
                                              bool linked = false, TTFUZZ_NOC);

// The NoC, as objects.
enum class NocOptions { DEFAULT, MCAST_INCL_SRC, INLINE_L1, POSTED = 4 };
consteval NocOptions operator|(NocOptions a, NocOptions b) { return NocOptions(int(a) | int(b)); }
namespace ttfuzz {
enum class Local : uint32_t {};
struct Nothing {};
struct WholePage { uint32_t page_id; };
// With no default, so that arguments which give no offset fit WholePage alone.
struct Offset { uint32_t bytes; Offset(uint32_t given) : bytes(given) {} };
struct PageArgs { uint32_t page_id; Offset offset_bytes; };
struct NodeArgs { uint32_t noc_x, noc_y, addr; };
struct RangeArgs { uint32_t noc_x_start, noc_y_start, noc_x_end, noc_y_end, addr; };
}  // namespace ttfuzz
template <class T>
using CoreLocalMem = ttfuzz::Local;
struct UnicastEndpoint {
  uint64_t get_noc_unicast_addr(uint32_t x, uint32_t y, uint32_t at, uint8_t noc) const;
};
struct MulticastEndpoint {};
template <class Endpoint>
struct noc_traits_t { using dst_args_mcast_type = ttfuzz::RangeArgs; };
struct Noc {
  using Local = ttfuzz::Local;
  using Nothing = ttfuzz::Nothing;
  enum class BarrierMode { FULL };
  enum class McastMode { EXCLUDE_SRC, INCLUDE_SRC };
  uint8_t id;
  explicit Noc(uint8_t noc = noc_index);
  uint8_t get_noc_id() const;
  void async_read(const TensorAccessor&, Local, uint32_t size, ttfuzz::WholePage, Nothing,
                  TTFUZZ_LINE) const;
  void async_write(Local, const TensorAccessor&, uint32_t size, Nothing, ttfuzz::WholePage,
                   TTFUZZ_LINE) const;
  void async_read(const TensorAccessor&, Local, uint32_t size, ttfuzz::PageArgs, Nothing,
                  TTFUZZ_LINE) const;
  void async_write(Local, const TensorAccessor&, uint32_t size, Nothing, ttfuzz::PageArgs,
                   TTFUZZ_LINE) const;
  void async_read(UnicastEndpoint, Local, uint32_t size, ttfuzz::NodeArgs, Nothing,
                  TTFUZZ_LINE) const;
  void async_write(Local, UnicastEndpoint, uint32_t size, Nothing, ttfuzz::NodeArgs,
                   TTFUZZ_LINE) const;
  template <NocOptions, uint32_t MaxSize = 0>
  void async_write(Local from, UnicastEndpoint node, uint32_t size, Nothing, ttfuzz::NodeArgs to,
                   TTFUZZ_LINE) const {
    async_write(from, node, size, {}, to, line);
  }
  template <auto Options = 0, uint32_t MaxSize = 0>
  void async_write_multicast(Local from, MulticastEndpoint, uint32_t size, uint32_t count, Nothing,
                             ttfuzz::RangeArgs to, bool linked = false, TTFUZZ_LINE) const {
    (int(Options) & 1 ? noc_async_write_multicast_loopback_src : noc_async_write_multicast)(
        uint32_t(from),
        get_noc_multicast_addr(to.noc_x_start, to.noc_y_start, to.noc_x_end, to.noc_y_end, to.addr),
        size, count, linked, id, line);
  }
  template <auto = 0>
  void inline_dw_write(UnicastEndpoint, uint32_t value, ttfuzz::NodeArgs to, uint8_t bytes = 15,
                       TTFUZZ_LINE) const {
    noc_inline_dw_write(get_noc_addr(to.noc_x, to.noc_y, to.addr), value, bytes, id, line);
  }
  template <BarrierMode = BarrierMode::FULL>
  void async_read_barrier(TTFUZZ_LINE) const { noc_async_read_barrier(id, line); }
  template <BarrierMode = BarrierMode::FULL>
  void async_write_barrier(TTFUZZ_LINE) const { noc_async_write_barrier(id, line); }
  template <NocOptions = NocOptions::DEFAULT>
  void async_writes_flushed(TTFUZZ_LINE) const { noc_async_writes_flushed(id, line); }
  void async_atomic_barrier(TTFUZZ_LINE) const;
  void async_full_barrier(TTFUZZ_LINE) const;
};
namespace experimental {
using ::CircularBuffer, ::Noc;
}

// Comparisons of raw elements.
bool bfloat16_greater(uint16_t, uint16_t, TTFUZZ_LINE);
bool float32_greater(uint32_t, uint32_t, TTFUZZ_LINE);

#ifndef TTFUZZ_RUNNER
typedef unsigned size_t, uintptr_t;
typedef int ptrdiff_t, ssize_t;
namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::ptrdiff_t, ::size_t;
template <class T>
using underlying_type_t = __underlying_type(T);
template <class T>
constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T>
constexpr T max(T a, T b) { return a < b ? b : a; }
}  // namespace std
#define NAN __builtin_nanf("")

// Printing and profiling do nothing. DPRINT is a stream in early releases, then a function.
struct DebugPrinter {};
template <class T>
DebugPrinter operator<<(DebugPrinter printer, const T&) { return printer; }
static DebugPrinter DPRINT;
struct SliceRange { uint8_t h0, h1, hs, w0, w1, ws; };
struct LocalCBInterface {
  uint32_t fifo_size, fifo_limit, fifo_page_size, fifo_num_pages, fifo_rd_ptr, fifo_wr_ptr,
      fifo_wr_tile_ptr;
};
inline LocalCBInterface get_local_cb_interface(uint32_t) { return {}; }
#define DPRINT(...)
#define DPRINT_UNPACK(...)
#define DPRINT_MATH(...)
#define DPRINT_PACK(...)
#define DeviceZoneScopedN(...)
#define ENDL() 0
#define HEX() 0
#define DEC() 0
#define BF16(...) 0
#define F32(...) 0
#define TSLICE(...) 0
#define TileSlice(...) 0
#define dbg_halt()
#define dbg_unhalt()
#define dbg_read_dest_acc_row(...)

// Every trip of a loop costs fuel, so a loop with no call in it ends too.
#define for(...) for (__VA_ARGS__) if (ttfuzz::burn(); false) {} else
#define while(...) while (ttfuzz::repeat(__VA_ARGS__))
#endif

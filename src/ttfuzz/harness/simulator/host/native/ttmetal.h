// The tt-metal kernel API as emitted code sees it. Every call appends a record to its thread's
// trace, and the machine model in Python gives the record its meaning.
//
// g++ reads this file once a batch, so it holds declarations; runner.cpp has the bodies. The
// compute calls and the numbers of the records are generated, by declarations.py. g++'s time goes
// by the instructions that it emits, so the most frequent helpers are aggregates and casts.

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
template <class T, class Bits>
struct Word {
  struct Stored {
    uint32_t value;
    Line at;
    template <class From>
    Stored(const From& from, TTFUZZ_LINE) : value(__builtin_bit_cast(Bits, T(from))), at(line) {}
  };
  T local;
  Word() {}
  Word(T value) : local(value) {}
  Word(const volatile Word& from, TTFUZZ_LINE) : local(from.get(line)) {}
  T get(Line at) const volatile { return __builtin_bit_cast(T, Bits(load(this, sizeof(T), at))); }
  operator T() const volatile { return get(IN_HELPER); }
  void operator=(Stored stored) volatile { store(this, sizeof(T), stored.value, stored.at); }
  // Keeps the implicit assignment, which would touch host memory, from being declared.
  void operator=(const Word&) && = delete;
  void operator+=(T more) volatile { *this = Stored(T(*this) + more, IN_HELPER); }
};
using uint8_t = Word<::uint8_t, ::uint8_t>;
using uint16_t = Word<::uint16_t, ::uint16_t>;
using uint32_t = Word<::uint32_t, ::uint32_t>;
using int8_t = Word<::int8_t, ::uint8_t>;
using int16_t = Word<::int16_t, ::uint16_t>;
using int32_t = Word<::int32_t, ::uint32_t>;
using float32_t = Word<float, ::uint32_t>;
namespace std {
using l1::int16_t, l1::int32_t, l1::int8_t, l1::uint16_t, l1::uint32_t, l1::uint8_t;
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
namespace ttfuzz {
consteval uint32_t is_reversed(auto order) { return __is_same(decltype(order), SrcOrder) && int(order); }
}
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

// What a statement that is built on its own works on. See statements.py.
namespace ttfuzz {
extern const uint32_t* operands;
extern char (*variables)[VARIABLE_BYTES];
extern bool holds;
}
#define TTFUZZ_VARIABLE(at) ttfuzz::variables[ttfuzz::operands[at]]
#define TTFUZZ_KEEP(name, place, ...)                                                            \
  static_assert(__is_same(decltype(name), __VA_ARGS__) && sizeof name <= ttfuzz::VARIABLE_BYTES && \
                __has_trivial_destructor(__VA_ARGS__));                                          \
  __builtin_memcpy(place, (const void*)&name, sizeof name)

// Arguments and coordinates. units.py defines get_compile_time_arg_val for each thread.
namespace ttfuzz {
template <uint32_t... Values>
struct CompileArgs { static constexpr uint32_t values[] = {Values..., 0}; };
uint32_t common_argument(uint32_t index, Line);
uint32_t node_argument(uint32_t index, Line);
}
template <class T>
T get_common_arg_val(int index, TTFUZZ_LINE) {
  return __builtin_bit_cast(T, ttfuzz::common_argument(index, line));
}
template <class T>
T get_arg_val(int index, TTFUZZ_LINE) {
  return __builtin_bit_cast(T, ttfuzz::node_argument(index, line));
}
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

// Tensors. Compile-time arguments describe each, and its accessor keeps the offset of the first.
namespace ttfuzz {
struct Layout {
  uint32_t offset;
  constexpr uint32_t next_compile_time_args_offset() const { return offset + TENSOR_SKIP; }
};
// What the two templates below give together, for statements.py, whose numbers are not constants.
constexpr Layout accessor_arguments(uint32_t tensor, uint32_t first, uint32_t runtime_offset = 0) {
  return Layout(first + TENSOR_SKIP * tensor);
}
}
namespace tensor_accessor::detail {
template <uint32_t Tensor, uint32_t First>
constexpr uint32_t get_tensor_accessor_args_cta_offset() {
  return ttfuzz::accessor_arguments(Tensor, First).offset;
}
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
#define noc_async_read_page noc_async_read_tile
#define noc_async_write_page noc_async_write_tile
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
void noc_async_posted_writes_flushed(TTFUZZ_NOC);
void noc_async_read_set_trid(uint32_t id, uint8_t noc = noc_index);
void noc_async_write_set_trid(uint32_t id, uint8_t noc = noc_index);
void noc_async_read_barrier_with_trid(uint32_t id, TTFUZZ_NOC);
void noc_async_write_barrier_with_trid(uint32_t id, TTFUZZ_NOC);
template <InlineWriteDst = InlineWriteDst::DEFAULT, bool Posted = false>
void noc_inline_dw_write(uint64_t to, uint32_t value, uint8_t bytes = 15, TTFUZZ_NOC) {
  ttfuzz::record(ttfuzz::write_word, line, 5, noc | Posted * ttfuzz::POSTED, uint32_t(to >> 32),
                 uint32_t(to), value, bytes);
}
namespace ttfuzz {
// A state fixes the other node and the size, for the transfers that are made with it. It lies in
// the command buffer of its direction, which any other transfer fills anew (dataflow_api.h).
struct Route { uint64_t node; uint32_t size; bool is_set, is_posted; };
struct NocState { Route read, write; uint32_t read_id, write_id; };
NocState& noc_state(uint8_t noc);
Route kept(Route, bool is_posted, Line);
// A transfer whose largest size fits a packet is sent as one, whatever its real size (noc.h).
constexpr uint32_t ANY_SIZE = -1;
void check_packet(uint32_t size, uint32_t largest, Line);
void post_write(uint32_t from, uint64_t to, uint32_t size, uint8_t noc, Line);
}  // namespace ttfuzz
template <bool Posted = false>
void noc_async_write_one_packet_set_state(uint64_t to, uint32_t size, uint8_t noc = noc_index) {
  ttfuzz::noc_state(noc).write = {to >> 32 << 32, size, true, Posted};
}
template <bool Posted = false>
void noc_async_write_one_packet_with_state(uint32_t from, uint32_t to, TTFUZZ_NOC) {
  const auto route = ttfuzz::kept(ttfuzz::noc_state(noc).write, Posted, line);
  (Posted ? ttfuzz::post_write : noc_async_write)(from, route.node | to, route.size, noc, line);
  ttfuzz::noc_state(noc).write = route;
}
template <bool = false>
void noc_async_read_one_packet_set_state(uint64_t from, uint32_t size, uint32_t channel = 0,
                                         uint8_t noc = noc_index) {
  ttfuzz::noc_state(noc).read = {from >> 32 << 32, size, true};
}
template <bool = true, bool = false>
void noc_async_read_one_packet_with_state(uint32_t from, uint32_t to, uint32_t channel = 0,
                                          TTFUZZ_NOC) {
  const auto route = ttfuzz::kept(ttfuzz::noc_state(noc).read, false, line);
  noc_async_read(route.node | from, to, route.size, noc, line);
  ttfuzz::noc_state(noc).read = route;
}

// Semaphores.
void invalidate_l1_cache();
uint32_t get_semaphore(uint32_t id, TTFUZZ_LINE);
void noc_semaphore_set(volatile void* word, uint32_t value, TTFUZZ_LINE);
void noc_semaphore_wait(volatile void* word, uint32_t value, TTFUZZ_LINE);
void noc_semaphore_wait_min(volatile void* word, uint32_t value, TTFUZZ_LINE);
void noc_semaphore_inc(uint64_t to, uint32_t amount, TTFUZZ_NOC);
void noc_semaphore_inc_multicast(uint64_t to, uint32_t amount, uint32_t count, TTFUZZ_NOC);
template <bool Posted>
void noc_semaphore_inc(uint64_t to, uint32_t amount, TTFUZZ_NOC) {
  ttfuzz::record(ttfuzz::increment, line, 6, noc | Posted * ttfuzz::POSTED, ttfuzz::UNICAST,
                 uint32_t(to >> 32), 1, uint32_t(to), amount);
}
template <bool Posted>
void noc_semaphore_inc_multicast(uint64_t to, uint32_t amount, uint32_t count, TTFUZZ_NOC) {
  ttfuzz::record(ttfuzz::increment, line, 6, noc | Posted * ttfuzz::POSTED, ttfuzz::MULTICAST,
                 uint32_t(to >> 32), count, uint32_t(to), amount);
}
void noc_semaphore_set_remote(uint32_t from, uint64_t to, TTFUZZ_NOC);
void noc_semaphore_set_multicast(uint32_t from, uint64_t to, uint32_t count, bool linked = false,
                                 TTFUZZ_NOC);
void noc_semaphore_set_multicast_loopback_src(uint32_t from, uint64_t to, uint32_t count,
                                              bool linked = false, TTFUZZ_NOC);

// The NoC, as objects.
enum class NocOptions { DEFAULT, MCAST_INCL_SRC, INLINE_L1, POSTED = 4, TXN_ID = 8 };
struct NocOptVals { uint32_t vc, trid; };
consteval NocOptions operator|(NocOptions a, NocOptions b) { return NocOptions(int(a) | int(b)); }
namespace ttfuzz {
consteval bool has(auto options, NocOptions flag) { return int(options) & int(flag); }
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
  template <NocOptions Options, uint32_t MaxSize = ttfuzz::ANY_SIZE>
  void async_write(Local from, UnicastEndpoint, uint32_t size, Nothing, ttfuzz::NodeArgs to,
                   NocOptVals values = {}, TTFUZZ_LINE) const {
    ttfuzz::check_packet(size, MaxSize, line);
    if (ttfuzz::has(Options, NocOptions::TXN_ID)) noc_async_write_set_trid(values.trid, id);
    (ttfuzz::has(Options, NocOptions::POSTED) ? ttfuzz::post_write : noc_async_write)(
        uint32_t(from), get_noc_addr(to.noc_x, to.noc_y, to.addr), size, id, line);
  }
  template <NocOptions, uint32_t MaxSize>
  void set_async_read_state(UnicastEndpoint, uint32_t size, ttfuzz::NodeArgs from) const {
    noc_async_read_one_packet_set_state(get_noc_addr(from.noc_x, from.noc_y, 0), size, 0, id);
  }
  template <NocOptions, uint32_t MaxSize>
  void async_read_with_state(UnicastEndpoint, Local to, uint32_t, ttfuzz::NodeArgs from, Nothing,
                             TTFUZZ_LINE) const {
    noc_async_read_one_packet_with_state(from.addr, uint32_t(to), 0, id, line);
  }
  template <auto Options = 0, uint32_t MaxSize = ttfuzz::ANY_SIZE>
  void async_write_multicast(Local from, MulticastEndpoint, uint32_t size, uint32_t count, Nothing,
                             ttfuzz::RangeArgs to, bool linked = false, TTFUZZ_LINE) const {
    static_assert(!ttfuzz::has(Options, NocOptions::POSTED | NocOptions::TXN_ID),
                  "tt-metal has no multicast that is posted or has a transaction id");
    if (!(int(Options) & 1)) ttfuzz::check_packet(size, MaxSize, line);
    (int(Options) & 1 ? noc_async_write_multicast_loopback_src : noc_async_write_multicast)(
        uint32_t(from),
        get_noc_multicast_addr(to.noc_x_start, to.noc_y_start, to.noc_x_end, to.noc_y_end, to.addr),
        size, count, linked, id, line);
  }
  template <auto Options = 0>
  void inline_dw_write(UnicastEndpoint, uint32_t value, ttfuzz::NodeArgs to, uint8_t bytes = 15,
                       TTFUZZ_LINE) const {
    noc_inline_dw_write<InlineWriteDst::L1, ttfuzz::has(Options, NocOptions::POSTED)>(
        get_noc_addr(to.noc_x, to.noc_y, to.addr), value, bytes, id, line);
  }
  template <auto = 0>
  void async_read_barrier(TTFUZZ_LINE) const { noc_async_read_barrier(id, line); }
  template <auto = 0>
  void async_write_barrier(TTFUZZ_LINE) const { noc_async_write_barrier(id, line); }
  template <NocOptions Options> requires(Options == NocOptions::TXN_ID)
  void async_read_barrier(NocOptVals values, TTFUZZ_LINE) const {
    noc_async_read_barrier_with_trid(values.trid, id, line);
  }
  template <NocOptions Options> requires(Options == NocOptions::TXN_ID)
  void async_write_barrier(NocOptVals values, TTFUZZ_LINE) const {
    noc_async_write_barrier_with_trid(values.trid, id, line);
  }
  template <NocOptions Options = NocOptions::DEFAULT>
  void async_writes_flushed(TTFUZZ_LINE) const {
    if (ttfuzz::has(Options, NocOptions::POSTED)) noc_async_posted_writes_flushed(id, line);
    else noc_async_writes_flushed(id, line);
  }
  void async_atomic_barrier(TTFUZZ_LINE) const;
  void async_full_barrier(TTFUZZ_LINE) const;
};
namespace experimental {
using ::CircularBuffer, ::Noc, ckernel::row_normalization_block;
}

// Comparisons of raw elements.
bool bfloat16_greater(uint16_t, uint16_t, TTFUZZ_LINE);
bool float32_greater(uint32_t, uint32_t, TTFUZZ_LINE);

// Printing. A print sends its arguments, then its format. Loads on the way are only looks.
namespace ttfuzz {
void begin_print();
void show(const char*);
void end_print(const char* format);
}
struct LocalCBInterface {
  uint32_t fifo_size, fifo_limit, fifo_page_size, fifo_num_pages, fifo_rd_ptr, fifo_wr_ptr,
      fifo_wr_tile_ptr;
};
LocalCBInterface get_local_cb_interface(uint32_t cb);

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

// DPRINT is a stream in early releases, then a function. Profiling does nothing.
struct SliceRange { uint8_t h0, h1, hs, w0, w1, ws; };
enum { TSLICE_INPUT_CB, TSLICE_OUTPUT_CB, TSLICE_RD_PTR, TSLICE_WR_PTR };
struct bf16_t { uint16_t bits; };
namespace ttfuzz {
struct Slice { uint32_t cb, tile; SliceRange range; };
template <class... Options>
Slice slice(uint32_t cb, uint32_t tile, SliceRange range, Options...) { return {cb, tile, range}; }
template <class T>
void show(const T& value) {
  if constexpr (requires { value.local; })
    show(value.get(IN_HELPER));
  else if constexpr (requires { value.range; })
    record(print_slice, IN_HELPER, 8, value.cb, value.tile, value.range.h0, value.range.h1,
           value.range.hs, value.range.w0, value.range.w1, value.range.ws);
  else if constexpr (requires { value.bits; })
    record(print_float, IN_HELPER, 1, uint32_t(value.bits) << 16);
  else if constexpr (requires { value % 2; })
    record(print_integer, IN_HELPER, 2, uint32_t(value), uint32_t(int64_t(value) >> 32));
  else if constexpr (requires { value * 2; })
    record(print_float, IN_HELPER, 1, bits(value));
  else
    show("?");
}
template <class... Arguments>
void print(const char* format, const Arguments&... arguments) {
  (show(arguments), ...);
  end_print(format);
}
}  // namespace ttfuzz
static struct DebugPrinter {} DPRINT;
template <class T>
DebugPrinter operator<<(DebugPrinter printer, const T& value) {
  return ttfuzz::begin_print(), ttfuzz::print("{}", value), printer;
}
#define DPRINT(...) (ttfuzz::begin_print(), ttfuzz::print(__VA_ARGS__))
#define DPRINT_UNPACK(...) UNPACK(TTFUZZ_PRINT(__VA_ARGS__))
#define DPRINT_MATH(...) MATH(TTFUZZ_PRINT(__VA_ARGS__))
#define DPRINT_PACK(...) PACK(TTFUZZ_PRINT(__VA_ARGS__))
#define ENDL() "\n"
#define HEX() ""
#define DEC() ""
#define BF16(...) (ttfuzz::begin_print(), bf16_t(__VA_ARGS__))
#define F32(...) (ttfuzz::begin_print(), float(__VA_ARGS__))
#define TSLICE(...) ttfuzz::slice(__VA_ARGS__)
#define TileSlice(...) ttfuzz::slice(__VA_ARGS__)
#define DeviceZoneScopedN(...)
#define dbg_halt()
#define dbg_unhalt()
// DST is not shown: each of its words reads as poison.
#define dbg_read_dest_acc_row(row, words) \
  for (auto& word : words) word = ttfuzz::POISON_HALF * 0x10001

// A keyword cannot follow tt_l1_ptr, so `float` becomes a name.
typedef float float32_t;
#define float float32_t

// Every trip of a loop costs fuel, so a loop with no call in it ends too.
#define for(...) for (__VA_ARGS__) if (ttfuzz::burn(); false) {} else
#define while(...) while (ttfuzz::repeat(__VA_ARGS__))
#endif

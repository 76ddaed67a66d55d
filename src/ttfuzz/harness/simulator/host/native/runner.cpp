// The process that executes emitted code, so that nothing it does can harm the caller.
//
// Each thread of each node is a coroutine. It runs ahead of the machine model and records its
// calls, until it ends, fills a chunk, or needs a value from L1. runner.py speaks the other half of
// the protocol: a request is [command, length, words], and a reply [finished, two lengths, records,
// tiles]. The numbers of the tiles that transfers name lie apart, so that nodes which do the same
// to other tiles have the same records.

#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define TTFUZZ_RUNNER
#include "ttmetal.h"

using ttfuzz::Line;
using ttfuzz::record;

uint8_t noc_index, my_x[2], my_y[2];
uint8_t worker_logical_col_to_virtual_col[64], worker_logical_row_to_virtual_row[64];
const uint32_t* ttfuzz::operands;
char (*ttfuzz::variables)[ttfuzz::VARIABLE_BYTES];
bool ttfuzz::holds;

namespace {
using namespace ttfuzz;

enum Command { JOB, LOAD, START, RESUME };
constexpr uint32_t CHUNK_WORDS = 16000, HEAD_WORDS = 3;
constexpr uint32_t STACK_BYTES = (1 << 18) + MAX_VARIABLES * VARIABLE_BYTES, GUARD_BYTES = 1 << 16;

// A thread's code. One that was built whole has one function, and one step that calls it.
struct Code {
  void (**functions)();
  uint32_t* steps;
};

struct Thread {
  ucontext_t context;
  char* stack;
  Code code;
  long fuel;
  // A dry run records nothing: it only counts the calls, to learn whether the thread ends.
  bool dry, printing;
  // Since its last call. A loop that has ended was a whole wait, so the next load begins another.
  bool spinning, left_loop;
  uint32_t x, y, noc, line, step_line, calls;
  // Its runtime arguments: those for its node, then the common ones.
  uint32_t *arguments, own_arguments, all_arguments;
  // The address of its last load, or of its prints' last, if it has made no other call since.
  uint32_t loaded_at, peeked_at;
  // Buffer pointers are private to a thread, so the model need not be asked for them.
  uint32_t write_offset[MAX_BUFFERS], read_offset[MAX_BUFFERS];
  // Each buffer's place on this node: the offset of its first page, and its number of pages.
  struct { uint32_t start, pages; } rings[MAX_BUFFERS];
  NocState states[2];
};

Thread threads[MAX_THREADS], *volatile current;
ucontext_t server;
void* libraries[MAX_LIBRARIES];
Code codes[MAX_THREADS];
long job_fuel;
uint32_t packet_bytes;
volatile long fuel;
struct { uint32_t format, page_bytes, pages; } buffers[MAX_BUFFERS];
uint32_t reply[CHUNK_WORDS + 64], used, tiles[CHUNK_WORDS], tiles_used;
// What L1 holds from the address of the running thread's last load on.
struct { uint32_t size; char bytes[MAX_ANSWER]; } answer;
volatile long turns;

void pause_thread() { swapcontext(&current->context, &server); }

[[noreturn]] void finish() {
  reply[0] = 1;
  setcontext(&server);
  _exit(1);
}

[[noreturn]] void finish_with(uint32_t call, uint32_t value) {
  const uint32_t words[] = {call, -current->line, 1, value};
  memcpy(reply + used, words, sizeof words);
  used += 4;
  finish();
}

// The words are [the preamble's first line, the first step's place, operands, steps]. A statement's
// step is [function, line, its first operand], and a jump's [code, target].
void run_steps(Thread& thread) {
  alignas(VARIABLE_BYTES) char own[MAX_VARIABLES][VARIABLE_BYTES];
  const auto [functions, steps] = thread.code;
  for (const uint32_t* step = steps + steps[1]; *step != RETURN;) {
    if (*step < JUMP) {
      thread.step_line = step[1];
      operands = steps + 2 + step[2];
      variables = own;
      functions[*step]();
      step += 3;
    } else if (*step == BURN) {
      burn();
      step++;
    } else {
      step = *step == JUMP_UNLESS && holds ? step + 2 : steps + step[1];
    }
  }
}

void note(Line line) {
  const uint32_t number = uint32_t(line);
  if (line >= IN_HELPER) return;
  if (number >= LINE_OF_STEP) current->line = number - LINE_OF_STEP + current->step_line;
  else if (number < LINE_OF_PREAMBLE) current->line = number;
  else current->line = number - LINE_OF_PREAMBLE + current->code.steps[0];
}

// The words are [code, count, a library and a number for each function, steps].
void load_code(const uint32_t* words, uint32_t length) {
  auto& [functions, steps] = codes[words[0]];
  const uint32_t count = words[1], bytes = 4 * (length - 2 - 2 * count);
  functions = (void (**)())realloc(functions, count * sizeof *functions);
  steps = (uint32_t*)realloc(steps, bytes);
  if (!functions || !steps) _exit(1);
  memcpy(steps, words + 2 + 2 * count, bytes);
  for (uint32_t at = 0; at < count; at++) {
    char name[32];
    void*& library = libraries[words[2 + 2 * at] % MAX_LIBRARIES];
    if (!library) {
      snprintf(name, sizeof name, "./%u.so", words[2 + 2 * at]);
      if (!(library = dlopen(name, RTLD_LAZY))) _exit(1);
    }
    snprintf(name, sizeof name, "entry%u", words[3 + 2 * at]);
    if (!(functions[at] = (void (*)())dlsym(library, name))) _exit(1);
  }
}

void run_thread() {
  run_steps(*current);
  if (current->dry) finish_with(counted, current->calls);
  finish();
}

void on_signal(int number, siginfo_t* about, void*) {
  // The thread is not to blame for a signal that was sent, or for a page that the machine lacks.
  if (!current || about->si_code <= 0 || number == SIGBUS) _exit(128 + number);
  // A plain pointer into L1 would work on the chip. Signal 0 stands for that.
  const uint64_t at = uint64_t(about->si_addr);
  if (number == SIGSEGV && at >= SEMAPHORE_BASE && at < TENSOR_BASE) number = 0;
  finish_with(crashed, number);
}

// A loop made with goto burns no fuel. Two ticks of CPU time with no progress give it away.
void on_tick(int) {
  static long last_fuel, last_turns;
  if (current && last_fuel == fuel && last_turns == turns) finish_with(runaway, 0);
  last_fuel = fuel;
  last_turns = turns;
}

void resume(Thread& thread) {
  noc_index = thread.noc;
  my_x[0] = my_x[1] = worker_logical_col_to_virtual_col[thread.x];
  my_y[0] = my_y[1] = worker_logical_row_to_virtual_row[thread.y];
  fuel = thread.fuel;
  reply[0] = 0;
  used = HEAD_WORDS, tiles_used = 0;
  turns = turns + 1;
  current = &thread;
  swapcontext(&server, &thread.context);
  current = nullptr;
  thread.fuel = fuel;
  reply[1] = used - HEAD_WORDS, reply[2] = tiles_used;
  fwrite(reply, 4, used, stdout);
  fwrite(tiles, 4, tiles_used, stdout);
}

void start(const uint32_t* words, uint32_t length) {
  Thread& thread = threads[words[0]];
  char* stack = thread.stack;
  if (!stack) {
    stack = (char*)mmap(0, STACK_BYTES + GUARD_BYTES, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED) _exit(1);
    if (mprotect(stack += GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE)) _exit(1);
  }
  const uint32_t count = length - 8 - words[7];
  uint32_t* const arguments = (uint32_t*)realloc(thread.arguments, 4 * count + 4);
  if (!arguments) _exit(1);
  thread = {.stack = stack, .code = codes[words[1]], .fuel = job_fuel, .dry = words[2] != 0,
            .x = words[3], .y = words[4], .noc = words[5], .line = 1,
            .arguments = arguments, .own_arguments = words[6], .all_arguments = count};
  for (uint32_t cb = 0; cb < MAX_BUFFERS; cb++) thread.rings[cb].pages = buffers[cb].pages;
  const uint32_t *ring = words + 8, *end = ring + words[7];
  for (; ring < end; ring += 3) thread.rings[ring[0]] = {ring[1], ring[2]};
  memcpy(arguments, end, 4 * count);
  getcontext(&thread.context);
  thread.context.uc_stack = {.ss_sp = stack, .ss_size = STACK_BYTES};
  makecontext(&thread.context, run_thread, 0);
  resume(thread);
}

void advance(uint32_t* offsets, uint32_t cb, uint32_t pages) {
  if (cb < MAX_BUFFERS && (offsets[cb] += pages) == current->rings[cb].pages) offsets[cb] = 0;
}

uint32_t pointer(const uint32_t* offsets, uint32_t cb) {
  if (cb >= MAX_BUFFERS) return 0;
  return (cb + 1) * BUFFER_STRIDE + current->rings[cb].start + offsets[cb] * buffers[cb].page_bytes;
}

// An address made from a 32-bit integer is in L1; the host keeps its own data far above.
bool in_l1(const volatile void* at) { return uint64_t(at) + (1L << 34) < 1L << 35; }
uint32_t high(uint64_t address) { return address >> 32; }
uint32_t low(uint64_t address) { return address; }

uint32_t losing_state(ttfuzz::Route& route, uint8_t noc) { return route.is_set = false, noc; }
uint32_t sending(uint8_t noc) { return losing_state(noc_state(noc).write, noc); }
// A transaction id holds for all later transfers in its direction.
uint32_t reading(uint8_t noc) {
  return losing_state(noc_state(noc).read, noc) | noc_state(noc).read_id << TRANSACTION_SHIFT;
}
uint32_t writing(uint8_t noc) {
  return sending(noc) | noc_state(noc).write_id << TRANSACTION_SHIFT;
}
}  // namespace

// Given a library, it only tries to load that.
int main(int count, char** arguments) {
  static char signal_stack[1 << 17];
  const stack_t alternate = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
  sigaltstack(&alternate, nullptr);
  struct sigaction action = {};
  action.sa_flags = SA_ONSTACK | SA_SIGINFO;
  action.sa_sigaction = on_signal;
  for (int number : (int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT})
    sigaction(number, &action, nullptr);
  action.sa_flags = SA_ONSTACK | SA_RESTART;
  action.sa_handler = on_tick;
  sigaction(SIGVTALRM, &action, nullptr);
  const itimerval period = {{0, 200000}, {0, 200000}};
  setitimer(ITIMER_VIRTUAL, &period, nullptr);
  if (count > 1) return dlopen(arguments[1], RTLD_LAZY) ? 0 : (fputs(dlerror(), stderr), 1);

  static char output[1 << 16];
  setvbuf(stdout, output, _IOFBF, sizeof output);
  uint32_t head[2], *words = nullptr;
  while (fread(head, 4, 2, stdin) == 2 && (words = (uint32_t*)realloc(words, 4 * head[1])) &&
         fread(words, 4, head[1], stdin) == head[1]) {
    switch (head[0] & ~FLUSH) {
      case JOB:
        job_fuel = long(words[0]) << 32 | words[1];
        for (int i = 0; i < 64; i++) {
          worker_logical_col_to_virtual_col[i] = i + words[2];
          worker_logical_row_to_virtual_row[i] = i + words[3];
        }
        packet_bytes = words[4];
        memcpy(buffers, words + 5, sizeof buffers);
        break;
      case LOAD:
        load_code(words, head[1]);
        break;
      case START:
        start(words, head[1]);
        break;
      case RESUME:
        memcpy(&answer, words + 1, 4 + words[1]);
        resume(threads[words[0]]);
    }
    if (head[0] & FLUSH) fflush(stdout);
  }
}

void ttfuzz::record(uint32_t call, Line line, uint32_t count, ...) {
  Thread& thread = *current;
  note(line);
  thread.spinning = thread.left_loop = false;
  thread.loaded_at = 0;
  if (!thread.printing) thread.peeked_at = 0;
  burn();
  if (thread.dry) return void(thread.calls++);
  if (used > CHUNK_WORDS) pause_thread();
  reply[used++] = call;
  reply[used++] = line < IN_HELPER ? thread.line : -thread.line;
  reply[used++] = count;
  va_list arguments;
  va_start(arguments, count);
  while (count--) reply[used++] = va_arg(arguments, uint32_t);
  va_end(arguments);
}

void ttfuzz::burn() {
  fuel = fuel - 1;
  if (fuel < 0) finish_with(runaway, 0);
}

bool ttfuzz::repeat(bool condition) {
  burn();
  current->left_loop |= !condition;
  current->spinning = !current->left_loop;
  return condition;
}

uint32_t ttfuzz::bits(float value) { return __builtin_bit_cast(uint32_t, value); }

uint32_t ttfuzz::load(const volatile void* at, uint32_t size, Line line) {
  uint32_t value = 0;
  if (!in_l1(at)) return memcpy(&value, (void*)at, size), value;
  Thread& thread = *current;
  const uint32_t address = low(uint64_t(at));
  if (thread.dry && thread.printing) return 0;
  if (thread.dry) finish();
  if (!thread.printing) {
    record(load_word, line, 4, address, size, thread.spinning, thread.loaded_at == address);
    thread.loaded_at = address;
    pause_thread();
  } else if (!thread.peeked_at || uint64_t(address - thread.peeked_at) + size > answer.size) {
    // A print shows a page element by element, and one answer serves for them all.
    record(peek, line, 1, address);
    thread.peeked_at = address;
    pause_thread();
  }
  const uint32_t offset = thread.printing ? address - thread.peeked_at : 0;
  return memcpy(&value, answer.bytes + offset, size < answer.size ? size : answer.size), value;
}

void ttfuzz::store(volatile void* at, uint32_t size, uint32_t value, Line line) {
  if (in_l1(at)) record(store_word, line, 3, low(uint64_t(at)), size, value);
  else memcpy((void*)at, &value, size);
}

uint32_t ttfuzz::common_argument(uint32_t index, Line line) {
  note(line);
  const uint32_t first = current->own_arguments;
  if (index >= current->all_arguments - first) finish_with(missing_argument, index);
  return current->arguments[first + index];
}
uint32_t ttfuzz::node_argument(uint32_t index, Line line) {
  note(line);
  if (index >= current->own_arguments) finish_with(missing_node_argument, index);
  return current->arguments[index];
}

void ttfuzz::begin_print() { current->printing = true; }
void ttfuzz::show(const char* text) {
  for (size_t at = 0, length = strlen(text); at <= length; at += 16) {
    uint32_t words[4] = {};
    strncpy((char*)words, text + at, sizeof words);
    record(print_text, IN_HELPER, 4, words[0], words[1], words[2], words[3]);
  }
}
void ttfuzz::end_print(const char* format) {
  show(format);
  record(print_formatted, IN_HELPER, 0);
  current->printing = false;
}
LocalCBInterface get_local_cb_interface(uint32_t cb) {
  const auto [start, pages] = current->rings[cb % MAX_BUFFERS];
  const uint32_t size = pages * get_tile_size(cb);
  return {size, (cb + 1) * BUFFER_STRIDE + start + size, get_tile_size(cb), pages,
          get_read_ptr(cb), get_write_ptr(cb)};
}

uint32_t get_absolute_logical_x() { return current->x; }
uint32_t get_absolute_logical_y() { return current->y; }

void cb_reserve_back(uint32_t cb, uint32_t n, Line line) { record(reserve, line, 2, cb, n); }
void cb_wait_front(uint32_t cb, uint32_t n, Line line) { record(ttfuzz::wait, line, 2, cb, n); }
void cb_push_back(uint32_t cb, uint32_t n, Line line) {
  record(push, line, 2, cb, n);
  advance(current->write_offset, cb, n);
}
void cb_pop_front(uint32_t cb, uint32_t n, Line line) {
  record(pop, line, 2, cb, n);
  advance(current->read_offset, cb, n);
}
uint32_t get_write_ptr(uint32_t cb) { return pointer(current->write_offset, cb); }
uint32_t get_read_ptr(uint32_t cb) { return pointer(current->read_offset, cb); }
uint32_t get_tile_size(uint32_t cb) { return buffers[cb % MAX_BUFFERS].page_bytes; }
DataFormat get_dataformat(uint32_t cb) { return DataFormat(buffers[cb % MAX_BUFFERS].format); }

void CircularBuffer::reserve_back(uint32_t n, Line line) const { cb_reserve_back(id, n, line); }
void CircularBuffer::push_back(uint32_t n, Line line) const { cb_push_back(id, n, line); }
void CircularBuffer::wait_front(uint32_t n, Line line) const { cb_wait_front(id, n, line); }
void CircularBuffer::pop_front(uint32_t n, Line line) const { cb_pop_front(id, n, line); }
uint32_t CircularBuffer::get_write_ptr() const { return ::get_write_ptr(id); }
uint32_t CircularBuffer::get_read_ptr() const { return ::get_read_ptr(id); }
uint32_t CircularBuffer::get_tile_size() const { return ::get_tile_size(id); }
uint32_t CircularBuffer::get_cb_id() const { return id; }
TensorAccessor::TensorAccessor(Layout words, uint32_t at, uint32_t size)
    : layout(words.offset), address(at), page_size(size) {}

// The high half of a NoC address holds two corners, a byte for each coordinate.
uint64_t get_noc_multicast_addr_of(uint32_t x0, uint32_t y0, uint32_t x1, uint32_t y1, uint32_t at) {
  return uint64_t(uint8_t(x0) | uint8_t(y0) << 8 | uint8_t(x1) << 16 | uint8_t(y1) << 24) << 32 | at;
}
uint64_t get_noc_multicast_addr(uint32_t x0, uint32_t y0, uint32_t x1, uint32_t y1, uint32_t at,
                                uint8_t) {
  return get_noc_multicast_addr_of(x0, y0, x1, y1, at);
}
uint64_t get_noc_addr(uint32_t x, uint32_t y, uint32_t at, uint8_t) {
  return get_noc_multicast_addr_of(x, y, x, y, at);
}
uint64_t get_noc_addr(uint32_t at, uint8_t) { return get_noc_addr(my_x[0], my_y[0], at, 0); }
uint64_t UnicastEndpoint::get_noc_unicast_addr(uint32_t x, uint32_t y, uint32_t at, uint8_t) const {
  return get_noc_addr(x, y, at, 0);
}

static void transfer(uint32_t call, Line line, uint32_t noc, const TensorAccessor& tensor,
                     uint32_t page, uint32_t offset, uint32_t local, uint32_t size) {
  record(call, line, 7, call == read_tensor ? reading(noc) : writing(noc), local, size, offset,
         tensor.layout, tensor.address, tensor.page_size);
  if (!current->dry) tiles[tiles_used++] = page;
}
void noc_async_read_tile(uint32_t page, const TensorAccessor& tensor, uint32_t to, uint32_t offset,
                         uint8_t noc, Line line) {
  transfer(read_tensor, line, noc, tensor, page, offset, to, tensor.page_size);
}
void noc_async_write_tile(uint32_t page, const TensorAccessor& tensor, uint32_t from, uint32_t size,
                          uint32_t offset, uint8_t noc, Line line) {
  transfer(write_tensor, line, noc, tensor, page, offset, from, size ? size : tensor.page_size);
}
void noc_async_read(uint64_t from, uint32_t to, uint32_t size, uint8_t noc, Line line) {
  record(read_node, line, 5, reading(noc), high(from), low(from), to, size);
}
void noc_async_write(uint32_t from, uint64_t to, uint32_t size, uint8_t noc, Line line) {
  record(write_nodes, line, 7, writing(noc), UNICAST, high(to), 1, low(to), from, size);
}
void noc_async_write_multicast(uint32_t from, uint64_t to, uint32_t size, uint32_t count, bool,
                               uint8_t noc, Line line) {
  record(write_nodes, line, 7, sending(noc), MULTICAST, high(to), count, low(to), from, size);
}
void noc_async_write_multicast_loopback_src(uint32_t from, uint64_t to, uint32_t size,
                                            uint32_t count, bool, uint8_t noc, Line line) {
  record(write_nodes, line, 7, sending(noc), LOOPBACK, high(to), count, low(to), from, size);
}
void ttfuzz::post_write(uint32_t from, uint64_t to, uint32_t size, uint8_t noc, Line line) {
  record(write_nodes, line, 7, sending(noc) | POSTED, UNICAST, high(to), 1, low(to), from, size);
}
ttfuzz::NocState& ttfuzz::noc_state(uint8_t noc) { return current->states[noc & 1]; }
ttfuzz::Route ttfuzz::kept(Route route, bool is_posted, Line line) {
  note(line);
  // The state decides whether an acknowledgement comes, and the transfer whether one is counted.
  if (!route.is_set || route.is_posted != is_posted) finish_with(lost_state, route.is_set);
  check_packet(route.size, 0, line);
  return route;
}
void ttfuzz::check_packet(uint32_t size, uint32_t largest, Line line) {
  note(line);
  if (largest <= packet_bytes && size > packet_bytes) finish_with(oversized_packet, size);
}
void noc_async_read_set_trid(uint32_t id, uint8_t noc) { noc_state(noc).read_id = id; }
void noc_async_write_set_trid(uint32_t id, uint8_t noc) { noc_state(noc).write_id = id; }
void noc_async_read_barrier_with_trid(uint32_t id, uint8_t noc, Line line) {
  record(read_barrier, line, 1, noc | ONE_TRANSACTION | id << TRANSACTION_SHIFT);
}
void noc_async_write_barrier_with_trid(uint32_t id, uint8_t noc, Line line) {
  record(write_barrier, line, 1, noc | ONE_TRANSACTION | id << TRANSACTION_SHIFT);
}
void noc_async_posted_writes_flushed(uint8_t noc, Line line) {
  record(writes_flushed, line, 1, noc | POSTED);
}
void noc_async_read_barrier(uint8_t noc, Line line) { record(read_barrier, line, 1, noc); }
void noc_async_write_barrier(uint8_t noc, Line line) { record(write_barrier, line, 1, noc); }
void noc_async_writes_flushed(uint8_t noc, Line line) { record(writes_flushed, line, 1, noc); }
void noc_async_atomic_barrier(uint8_t noc, Line line) { record(atomic_barrier, line, 1, noc); }
void noc_async_full_barrier(uint8_t noc, Line line) {
  noc_async_read_barrier(noc, line);
  noc_async_write_barrier(noc, line);
  noc_async_posted_writes_flushed(noc, line);
  noc_async_atomic_barrier(noc, line);
}

void invalidate_l1_cache() {}
uint32_t get_semaphore(uint32_t id, Line line) {
  note(line);
  return SEMAPHORE_BASE + SEMAPHORE_STRIDE * id;
}
void noc_semaphore_set(volatile void* word, uint32_t value, Line line) {
  store(word, 4, value, line);
}
void noc_semaphore_wait(volatile void* word, uint32_t value, Line line) {
  while (repeat(load(word, 4, line) != value)) {}
}
void noc_semaphore_wait_min(volatile void* word, uint32_t value, Line line) {
  while (repeat(load(word, 4, line) < value)) {}
}
void noc_semaphore_inc(uint64_t to, uint32_t amount, uint8_t noc, Line line) {
  record(increment, line, 6, noc, UNICAST, high(to), 1, low(to), amount);
}
void noc_semaphore_inc_multicast(uint64_t to, uint32_t amount, uint32_t count, uint8_t noc,
                                 Line line) {
  record(increment, line, 6, noc, MULTICAST, high(to), count, low(to), amount);
}
void noc_semaphore_set_remote(uint32_t from, uint64_t to, uint8_t noc, Line line) {
  noc_async_write(from, to, 4, noc, line);
}
void noc_semaphore_set_multicast(uint32_t from, uint64_t to, uint32_t count, bool linked,
                                 uint8_t noc, Line line) {
  noc_async_write_multicast(from, to, 4, count, linked, noc, line);
}
void noc_semaphore_set_multicast_loopback_src(uint32_t from, uint64_t to, uint32_t count,
                                              bool linked, uint8_t noc, Line line) {
  noc_async_write_multicast_loopback_src(from, to, 4, count, linked, noc, line);
}

Noc::Noc(uint8_t noc) : id(noc) {}
uint8_t Noc::get_noc_id() const { return id; }
void Noc::async_read(const TensorAccessor& tensor, Local to, uint32_t size, WholePage from, Nothing,
                     Line line) const {
  async_read(tensor, to, size, PageArgs{from.page_id, 0}, {}, line);
}
void Noc::async_write(Local from, const TensorAccessor& tensor, uint32_t size, Nothing,
                      WholePage to, Line line) const {
  async_write(from, tensor, size, {}, PageArgs{to.page_id, 0}, line);
}
void Noc::async_read(const TensorAccessor& tensor, Local to, uint32_t size, PageArgs from, Nothing,
                     Line line) const {
  transfer(read_tensor, line, id, tensor, from.page_id, from.offset_bytes.bytes, uint32_t(to), size);
}
void Noc::async_write(Local from, const TensorAccessor& tensor, uint32_t size, Nothing, PageArgs to,
                      Line line) const {
  transfer(write_tensor, line, id, tensor, to.page_id, to.offset_bytes.bytes, uint32_t(from), size);
}
void Noc::async_read(UnicastEndpoint, Local to, uint32_t size, NodeArgs from, Nothing,
                     Line line) const {
  noc_async_read(get_noc_addr(from.noc_x, from.noc_y, from.addr), uint32_t(to), size, id, line);
}
void Noc::async_write(Local from, UnicastEndpoint, uint32_t size, Nothing, NodeArgs to,
                      Line line) const {
  noc_async_write(uint32_t(from), get_noc_addr(to.noc_x, to.noc_y, to.addr), size, id, line);
}
void Noc::async_atomic_barrier(Line line) const { noc_async_atomic_barrier(id, line); }
void Noc::async_full_barrier(Line line) const { noc_async_full_barrier(id, line); }

// A load of poison gives a marked value, which may be stored again but must decide nothing.
bool bfloat16_greater(uint16_t a, uint16_t b, Line line) {
  if (a == POISON_HALF || b == POISON_HALF) record(poison_decides, line, 0);
  // tt-metal orders the bit patterns, so here +0 is greater than -0.
  auto rank = [](uint16_t x) { return x & 0x8000 ? 0x7fff - x : x; };
  return rank(a) > rank(b);
}
bool float32_greater(uint32_t a, uint32_t b, Line line) {
  if (a >> 16 == POISON_HALF || b >> 16 == POISON_HALF) record(poison_decides, line, 0);
  return __builtin_bit_cast(float, a) > __builtin_bit_cast(float, b);
}

#include "generated.cpp"

// Runs the records of a large launch, one node after another, for as long as all is plainly right.
//
// It judges nothing. At the first thing that is wrong, doubtful or merely unusual it gives up, and
// the model in Python runs the launch from the start. So each check here is at least as strict as
// the model's. fast_path.py drives it, and tells it once what each compute call comes down to.

#include <stdlib.h>
#include <string.h>

#define TTFUZZ_RUNNER
#include "ttmetal.h"

#ifdef __x86_64__
#define VECTORISED __attribute__((target_clones("avx512f", "fma", "default")))
#else
#define VECTORISED
#endif
#define REQUIRE(condition) if (!(condition)) return GAVE_UP

namespace {
using namespace ttfuzz;

// Arithmetic, as in formats.py and fpu.py.

typedef float Floats __attribute__((vector_size(64), aligned(4), may_alias));
typedef uint32_t Words __attribute__((vector_size(64), aligned(4), may_alias));
typedef uint16_t Halves __attribute__((vector_size(32), aligned(2), may_alias));
constexpr int VECTORS = 64;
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

// Returns whether the result is free of NaN.
VECTORISED bool calculate(Tile& to, const Tile& a, const Tile& b, uint32_t kind) {
  if (kind == MULTIPLY_MATRICES) {
    const float* left = (const float*)&a;
    for (int top = 0; top < 32; top += 4) {
      Floats sums[8] = {};
      for (int k = 0; k < 32; k++)
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) sums[i] += left[(top + i / 2) * 32 + k] * b.part[2 * k + i % 2];
#pragma GCC unroll 8
      for (int i = 0; i < 8; i++) to.part[2 * top + i] = sums[i];
    }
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
  for (int i = 0; i < 16; i++) any |= carries[i];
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

// The state of one node.

// Lanes 0 to 3 count the read and write barriers of the two data-movement threads. The last lane
// counts the pushes of pack.
constexpr int PACKS = 4;
struct Clock {
  uint32_t lane[5];
  void observe(const Clock& other) {
    for (int i = 0; i < 5; i++) lane[i] = lane[i] < other.lane[i] ? other.lane[i] : lane[i];
  }
};
enum Stream { READER, WRITER, UNPACKER, MATHS, PACKER, NOBODY };
constexpr int COMPUTE = 2;

// A transfer is under way for as long as the count of its barriers stays what it was.
struct Transfer {
  const uint32_t* barriers;
  uint32_t at;
  bool is_over() const { return !barriers || *barriers != at; }
};
struct Page {
  Clock released;
  Transfer arriving, leaving;
  bool defined;
};
struct Buffer { uint32_t form, page_bytes, capacity, first; };
struct Ring {
  uint32_t front, back, full, reserved, held, cursor;
  Stream producer = NOBODY, consumer = NOBODY;
};
// For each lane, one more than its count at the last access. Nodes may share only what none writes.
struct Use { uint32_t node, lane[4]; };
constexpr uint32_t MANY = ~0u;
struct Tensor { char *given, *changed; Use* uses; uint64_t form, tiles, element_bytes; };
struct Step { uint32_t code, a, b, c, d, e; };
struct Thread {
  const uint32_t *at, *end;
  bool last;
  uint32_t noc = MANY, flushes;
  Transfer reading, sending;
};
struct Node {
  Ring rings[MAX_BUFFERS];
  Thread threads[3];
  Clock clocks[5] = {{}, {}, {}, {}, {{0, 0, 0, 0, 1}}}, commits[2];
  uint32_t state, acknowledged, packed_at[MAX_FORMAT_CODE];
  const Step *step, *steps_end;
  const Tile* operands[MAX_OPERANDS];
  uint32_t written[2], math_half, pack_half, committed;
  bool acquired, awaited, is_asking;
} node;

Buffer buffers[MAX_BUFFERS];
Tensor tensors[MAX_ARGUMENTS];
// Both halves of DST, then room for operands and a pack, then the pages of the buffers.
Tile* tiles;
Page* pages;
uint32_t page_count, node_number, sections, dst_slots, dst_rounding;

// What Python has taught: from a state and a record to steps and the next state.

struct Lesson {
  uint32_t key[KEY_WORDS], next, count;
  Step* steps;
};
Lesson lessons[2 * MAX_LESSONS], *asked;

}  // namespace

extern "C" { uint32_t question[KEY_WORDS]; }

namespace {

const Lesson* recall(uint32_t state, uint32_t call, const uint32_t* words, uint32_t count) {
  uint64_t hash = state * 257 + call;
  for (uint32_t i = 0; i < count; i++) hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15 + 1;
  for (hash = hash * 0x9e3779b97f4a7c15 >> 32;; hash++) {
    Lesson& lesson = lessons[hash % (2 * MAX_LESSONS)];
    if (!lesson.steps) {
      question[0] = state, question[1] = call, question[2] = count;
      memcpy(question + 3, words, 4 * count);
      asked = &lesson;
      return nullptr;
    }
    uint32_t differs = (lesson.key[0] ^ state) | (lesson.key[1] ^ call) | (lesson.key[2] ^ count);
    for (uint32_t i = 0; i < count; i++) differs |= lesson.key[3 + i] ^ words[i];
    if (!differs) return &lesson;
  }
}

// Buffers. No page changes hands while a transfer touches it, so the protocol orders all accesses.

int buffer_call(Stream stream, uint32_t call, uint32_t cb, uint32_t count) {
  REQUIRE(cb < MAX_BUFFERS && count && count <= buffers[cb].capacity);
  Ring& ring = node.rings[cb];
  Clock& clock = node.clocks[stream];
  const uint32_t capacity = buffers[cb].capacity;
  const bool at_back = call == reserve || call == push;
  Stream& owner = at_back ? ring.producer : ring.consumer;
  uint32_t &start = at_back ? ring.back : ring.front, &window = at_back ? ring.reserved : ring.held;
  Page* const own = pages + buffers[cb].first;
  REQUIRE((owner == stream || owner == NOBODY) && start + count <= capacity);
  owner = stream;
  if (call == reserve || call == ttfuzz::wait) {
    if ((at_back ? capacity - ring.full : ring.full) < count) return BLOCKED;
    if (count <= window) return DONE;
    window = count;
    const Clock& released = own[start + count - 1].released;
    clock.observe(released);
    if (stream == PACKER && released.lane[PACKS] > node.acknowledged)
      node.acknowledged = released.lane[PACKS];
    return DONE;
  }
  REQUIRE(count <= window);
  for (Page* page = own + start; page < own + start + count; page++) {
    REQUIRE(page->arriving.is_over() && page->leaving.is_over());
    page->released = clock;
    page->defined &= at_back;
  }
  if (stream == PACKER) clock.lane[PACKS]++;
  start = (start + count) % capacity;
  window -= count;
  ring.full += at_back ? count : -count;
  if (at_back) ring.cursor = 0;
  return DONE;
}

bool in_window(Stream stream, uint32_t cb, uint32_t page) {
  const Ring& ring = node.rings[cb];
  return (stream == ring.producer && page - ring.back < ring.reserved) ||
         (stream == ring.consumer && page - ring.front < ring.held);
}

// Data movement. The words are those of noc.read_tensor.

int transfer(Stream stream, bool writes, const uint32_t* words) {
  const Lesson* accessor = recall(stream, read_tensor, words + 4, 3);
  if (!accessor) return NEEDS_TENSOR;
  const Tensor& tensor = tensors[accessor->next];
  const uint32_t cb = words[1] / BUFFER_STRIDE - 1, offset = words[1] % BUFFER_STRIDE;
  REQUIRE(cb < MAX_BUFFERS && buffers[cb].form == tensor.form && words[7] < tensor.tiles);
  const uint32_t size = buffers[cb].page_bytes, index = offset / size;
  REQUIRE(words[2] == size && !words[3] && index * size == offset && in_window(stream, cb, index));
  Page& page = pages[buffers[cb].first + index];
  Tile& tile = tiles[FIRST_PAGE + buffers[cb].first + index];
  REQUIRE(page.arriving.is_over() && (writes ? page.defined : page.leaving.is_over()));

  Use& use = tensor.uses[words[7]];
  Clock& clock = node.clocks[stream];
  const bool is_changed = use.lane[1] || use.lane[3];
  use.node = !use.node || use.node == node_number ? node_number : MANY;
  REQUIRE(use.node != MANY || !(writes || is_changed));
  for (int lane = 0; lane < 4; lane++)
    REQUIRE(!(writes || lane % 2) || use.lane[lane] <= clock.lane[lane]);
  uint32_t& barriers = clock.lane[2 * stream + writes];
  use.lane[2 * stream + writes] = barriers + 1;

  Thread& thread = node.threads[stream];
  char* at = writes || is_changed ? tensor.changed : tensor.given;
  at += words[7] * tensor.element_bytes * 1024;
  if (writes) {
    thread.sending = page.leaving = {&thread.flushes, thread.flushes};
    if (tensor.element_bytes == 2) narrow((Halves*)at, tile);
    else memcpy(at, &tile, sizeof tile);
  } else {
    thread.reading = page.arriving = {&barriers, barriers};
    page.defined = true;
    if (tensor.element_bytes == 2) widen(tile, (const Halves*)at);
    else memcpy(&tile, at, sizeof tile);
  }
  return DONE;
}

int move_data(Stream stream, uint32_t call, const uint32_t* words) {
  if (call == reserve || call == push || call == ttfuzz::wait || call == pop)
    return buffer_call(stream, call, words[0], words[1]);
  const bool is_transfer = call == read_tensor || call == write_tensor;
  REQUIRE(is_transfer || call == read_barrier || call == write_barrier || call == writes_flushed);
  Thread& thread = node.threads[stream];
  REQUIRE(words[0] < 2 && (thread.noc == words[0] || thread.noc == MANY));
  thread.noc = words[0];
  if (is_transfer) return transfer(stream, call == write_tensor, words);
  thread.flushes += call != read_barrier;
  if (call != writes_flushed) node.clocks[stream].lane[2 * stream + (call == write_barrier)]++;
  return DONE;
}

// Compute. Its three streams take turns in the order of the source, which is one legal schedule.

void accumulate(uint32_t slot, const Tile& a, const Tile& b, uint32_t kind, bool adds) {
  static Tile result, sum;
  Tile& held = tiles[DST_TILES / 2 * node.math_half + slot];
  matrix_unit(result, a, b, kind);
  adds &= node.written[node.math_half] >> slot & 1;
  if (adds) matrix_unit(sum, held, result, ELWADD);
  round_into(held, adds ? sum : result, dst_rounding);
  node.written[node.math_half] |= 1 << slot;
}

const Tile& to_pack(uint32_t slot) {
  static const Tile zeros = {};
  const bool is_written = node.written[node.pack_half] >> slot & 1;
  return is_written ? tiles[DST_TILES / 2 * node.pack_half + slot] : zeros;
}

int pack(const Step& step) {
  const auto [_, slot, cb, given_offset, rounding, summing] = step;
  REQUIRE(node.awaited && (slot < dst_slots || slot == PACK_TILE));
  Ring& ring = node.rings[cb];
  const uint32_t offset = given_offset == MANY ? ring.cursor++ : given_offset;
  REQUIRE(ring.producer == PACKER && offset < ring.reserved);
  Page& page = pages[buffers[cb].first + ring.back + offset];
  Tile& tile = tiles[FIRST_PAGE + buffers[cb].first + ring.back + offset];
  const Tile& source = slot == PACK_TILE ? tiles[PACK_TILE] : to_pack(slot);
  round_into(summing == MANY ? tile : tiles[PACK_TILE], source, rounding);
  if (summing != MANY) {
    REQUIRE(page.defined);
    calculate(tile, tile, tiles[PACK_TILE], ELWADD);
    round_into(tile, tile, summing);
  }
  page.defined = true;
  node.packed_at[buffers[cb].form] = node.clocks[PACKER].lane[PACKS];
  return DONE;
}

int compute(const Step& step) {
  switch (step.code) {
    case BUFFER_CALL:
      return buffer_call(step.a == reserve || step.a == push ? PACKER : UNPACKER, step.a, step.b,
                         step.c);
    case ACQUIRE_DST:
      REQUIRE(node.committed < sections);
      node.acquired = true;
      break;
    case COMMIT_DST:
      REQUIRE(node.acquired);
      node.acquired = false;
      node.commits[node.committed++] = node.clocks[MATHS];
      node.math_half = (node.math_half + 1) % sections;
      break;
    case AWAIT_DST:
      REQUIRE(node.committed);
      node.awaited = true;
      node.clocks[PACKER].observe(node.commits[0]);
      break;
    case RELEASE_DST:
      REQUIRE(node.awaited);
      node.awaited = false;
      node.commits[0] = node.commits[1], node.committed--;
      node.written[node.pack_half] = 0;
      node.pack_half = (node.pack_half + 1) % sections;
      break;
    case RESTART:
      REQUIRE(!node.committed);
      for (uint32_t code = 0; code < MAX_FORMAT_CODE; code++)
        REQUIRE(code == step.a || node.packed_at[code] <= node.acknowledged);
      memset(node.packed_at, 0, sizeof node.packed_at);
      node.math_half = node.pack_half = 0;
      break;
    case UNPACK_OPERAND: {
      const Ring& ring = node.rings[step.a];
      const uint32_t page = buffers[step.a].first + ring.front + step.b;
      REQUIRE(ring.consumer == UNPACKER && step.b < ring.held && pages[page].defined);
      const Tile* operand = &tiles[FIRST_PAGE + page];
      Tile& copy = tiles[DST_TILES + step.e];
      if (step.c != EXACT || step.d) round_into(copy, *operand, step.c), operand = &copy;
      node.operands[step.e] = operand;
      break;
    }
    case USE_DST:
      REQUIRE(node.acquired && step.a < dst_slots);
      if (step.b) node.clocks[MATHS].observe(node.clocks[UNPACKER]);
      break;
    case MOVE_OPERAND:
      round_into(tiles[DST_TILES / 2 * node.math_half + step.a], *node.operands[0], EXACT);
      node.written[node.math_half] |= 1 << step.a;
      break;
    case CALCULATE:
      accumulate(step.a, *node.operands[step.b], *node.operands[step.c], step.d, step.e);
      break;
    case STAGE_PACK:
      REQUIRE(step.a < dst_slots);
      tiles[PACK_TILE] = to_pack(step.a);
      break;
    case PACK_PAGE:
      return pack(step);
    case CALL_PYTHON:
      // The second time round, Python has answered with the slots that are written.
      if ((node.is_asking = !node.is_asking)) {
        question[0] = step.a, question[1] = DST_TILES / 2 * node.math_half;
        question[2] = node.written[node.math_half];
        return NEEDS_CALL;
      }
      node.written[node.math_half] = question[2];
  }
  return DONE;
}

// Runs a thread until it ends, blocks or needs Python.
int advance(int number, bool& progressed) {
  Thread& thread = node.threads[number];
  for (;; progressed = true) {
    if (number == COMPUTE && node.step != node.steps_end) {
      if (const int status = compute(*node.step); status != DONE) return status;
      node.step++;
      continue;
    }
    if (thread.at == thread.end) return question[0] = number, thread.last ? DONE : NEEDS_RECORDS;
    const uint32_t call = thread.at[0], count = thread.at[2], *words = thread.at + 3;
    REQUIRE(count + 3 <= KEY_WORDS && count + 3 <= thread.end - thread.at);
    if (number == COMPUTE) {
      const Lesson* lesson = recall(node.state, call, words, count);
      if (!lesson) return NEEDS_STEPS;
      node.state = lesson->next;
      node.step = lesson->steps, node.steps_end = lesson->steps + lesson->count;
    } else if (const int status = move_data(Stream(number), call, words); status != DONE) {
      return status;
    }
    thread.at = words + count;
  }
}
}  // namespace

extern "C" {
void begin_launch(const Buffer* given_buffers, const Tensor* given_tensors, uint32_t tensor_count,
                  Tile* room, uint32_t given_pages, uint32_t given_sections, uint32_t slots,
                  uint32_t rounding) {
  memcpy(buffers, given_buffers, sizeof buffers);
  memcpy(tensors, given_tensors, tensor_count * sizeof(Tensor));
  tiles = room, page_count = given_pages, node_number = 0;
  sections = given_sections, dst_slots = slots, dst_rounding = rounding;
  for (Lesson& lesson : lessons)
    if (lesson.steps) free(lesson.steps), lesson.steps = nullptr;
}

bool begin_node() {
  node = {.state = COMPUTE};
  node_number++;
  free(pages);
  return (pages = (Page*)calloc(page_count + 1, sizeof(Page)));
}

void give_records(uint32_t number, const uint32_t* words, uint32_t count, uint32_t last) {
  Thread& thread = node.threads[number];
  thread.at = words, thread.end = words + count, thread.last = last;
}

bool teach(uint32_t next, const Step* steps, uint32_t count) {
  *asked = {.next = next, .count = count, .steps = (Step*)calloc(count + 1, sizeof(Step))};
  memcpy(asked->key, question, sizeof question);
  return asked->steps && memcpy(asked->steps, steps, count * sizeof(Step));
}

int run() {
  // Compute goes first, so that an answer from Python is still in `question` when it looks.
  for (bool progressed = true; progressed;) {
    progressed = false;
    int ended = 0;
    for (int number = COMPUTE; number >= 0; number--) {
      const int status = advance(number, progressed);
      if (status != DONE && status != BLOCKED) return status;
      ended += status == DONE;
    }
    if (ended < 3) continue;
    for (const Thread& thread : node.threads)
      REQUIRE(thread.reading.is_over() && thread.sending.is_over());
    return DONE;
  }
  return GAVE_UP;
}

uint32_t leftover(uint32_t cb) {
  return node.rings[cb].consumer == NOBODY ? 0 : node.rings[cb].full;
}
}

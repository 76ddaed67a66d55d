// What the fast path knows of the nodes that run together: one, or all if they send signals.

enum Stream { READER, WRITER, UNPACKER, MATHS, PACKER, NOBODY };
constexpr int COMPUTE = 2, STREAMS = 5;
constexpr uint32_t NONE = ~0u;

// A clock has lanes for each node. Four count the barriers of a data-movement thread and what it
// has published, four those of the other, and two what unpack and pack have published.
enum Lane { READ_BARRIERS, WRITE_BARRIERS, FLUSHES, PUBLISHED, THREAD_LANES };
constexpr uint32_t UNPACK_LANE = 8, PACK_LANE = 9, NODE_LANES = 10;
typedef uint32_t* Clock;
uint32_t clock_vectors;

VECTORISED void observe(Clock clock, const uint32_t* other) {
  for (uint32_t i = 0; i < 16 / LANES * clock_vectors; i++) {
    const Words own = ((Words*)clock)[i], theirs = ((const Words*)other)[i];
    ((Words*)clock)[i] = own < theirs ? theirs : own;
  }
}

// An event, which is over for every clock whose lane has come to `count`.
struct Stamp {
  uint32_t lane, count;
  bool precedes(Clock clock) const { return clock[lane] >= count; }
};
Stamp next_tick(Clock clock, uint32_t lane) { return {lane, clock[lane] + 1}; }

struct Page {
  // The last transfers to and from it, and its last pack or pop.
  Stamp arriving, leaving, touched;
  // The last page of its last push or pop, which keeps the clock of that for all of them.
  uint32_t released_with;
  bool defined;
  bool is_quiet(Clock clock) const { return arriving.precedes(clock) && leaving.precedes(clock); }
};
struct Buffer { uint32_t form, page_bytes, capacity, first; };
struct Ring {
  uint32_t front, back, full, reserved, held, cursor;
  Stream producer = NOBODY, consumer = NOBODY;
};

// The counts of the two threads' last read and write. Nodes may share only what none writes.
struct Use { uint32_t node, count[2][2]; };
struct Tensor { char *given, *changed; Use* uses; uint64_t form, tiles, element_bytes; };

struct Increment {
  Increment* next;
  uint32_t clock[];
};
struct Semaphore {
  uint32_t value;
  Stream owner = NOBODY;
  // The end of its last wait, or its last store.
  Stamp settled;
  // Sent, and not yet seen by its owner.
  Increment* unseen;
};
struct ScratchWord {
  uint32_t value, writes;
  // The writes of that value, and the last load.
  Stamp arrivals[MAX_NODES], loaded;
  bool is_loaded;
};

struct Step { uint32_t code, a, b, c, d, e; };
struct Thread {
  const uint32_t *at, *end, *tiles;
  bool is_last, is_starved, owes_barrier;
  uint32_t noc = NONE, loaded;
  Stamp reading, sending, writing_to_node;
  Semaphore* awaits;
};
struct Node {
  uint32_t number, first_lane, first_page;
  Ring rings[MAX_BUFFERS];
  Thread threads[3];
  Clock clocks[STREAMS], commits[2];
  Semaphore semaphores[MAX_SIGNAL_WORDS];
  ScratchWord* scratch;
  // Compute: the state of its inits, the steps of its present call, and DST.
  uint32_t state = COMPUTE, acknowledged, packed_at[MAX_FORMAT_CODE];
  const Step *step, *steps_end;
  const Tile* operands[MAX_OPERANDS];
  Tile* dst;
  uint32_t written[2], math_half, pack_half, committed;
  bool acquired, awaited, is_asking;
  // Whether unpack may know something that math does not.
  bool has_news;

  uint32_t lane(Stream stream, uint32_t which) const {
    if (stream >= UNPACKER) return first_lane + (stream == PACKER ? PACK_LANE : UNPACK_LANE);
    return first_lane + THREAD_LANES * stream + which;
  }
};

// launch.py fills this in, in the same order.
struct Launch {
  const Buffer* buffers;
  const Tensor* tensors;
  // Room for operands and a pack, then each node's DST, then each node's pages.
  Tile* tiles;
  uint64_t pages, sections, dst_slots, dst_rounding;
  uint64_t columns, nodes, semaphores, global_semaphores, scratch_words;
  uint64_t first_column, first_row;
} launch;

Node *nodes, *node;
Page* pages;
Tile* page_tiles;
uint32_t* page_clocks;

uint32_t page_of(const Node& owner, uint32_t cb, uint32_t index) {
  return owner.first_page + launch.buffers[cb].first + index;
}

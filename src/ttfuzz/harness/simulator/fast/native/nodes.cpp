// Runs the records of a large launch, for as long as all is plainly right.
//
// It judges nothing. At the first thing that is wrong, doubtful or merely unusual it gives up, and
// the model in Python runs the launch from the start. So each check here is at least as strict as
// the model's. launch.py drives it, and tells it once what each compute call comes down to.

#include <stdlib.h>
#include <string.h>

#define TTFUZZ_RUNNER
#include "ttmetal.h"

#define REQUIRE(condition) do if (!(condition)) return GAVE_UP; while (false)

extern "C" {
uint32_t question[KEY_WORDS];
// For each thread that needs more records, its number and the value that it has loaded.
uint32_t starved[2 * ttfuzz::MAX_THREADS];
// The first unordered write of the same word: its node, stream and line, the word and its node.
uint32_t rewrite[5];
bool has_signalled;
}

namespace {
using namespace ttfuzz;

#include "arithmetic.h"
#include "state.h"

// What Python has taught: from a state and a record to steps and the next state.

struct Lesson {
  uint32_t key[KEY_WORDS], next, count;
  Step* steps;
};
Lesson lessons[2 * MAX_LESSONS], *asked;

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

#include "movement.h"
#include "compute.h"

uint32_t turn, idle_turns, starved_count;
uint32_t* stream_clocks;
ScratchWord* scratch_words;

// Runs a thread until it ends, blocks or needs Python.
int advance(int role) {
  Thread& thread = node->threads[role];
  for (;; idle_turns = 0) {
    if (role == COMPUTE && node->step != node->steps_end) {
      if (const int status = compute(*node->step); status != DONE) return status;
      node->step++;
      continue;
    }
    if (thread.at == thread.end) return thread.is_last ? DONE : NEEDS_RECORDS;
    const uint32_t call = thread.at[0], count = thread.at[2], *words = thread.at + 3;
    REQUIRE(count || role == COMPUTE);
    REQUIRE(count + 3 <= KEY_WORDS && count + 3 <= thread.end - thread.at);
    if (role == COMPUTE) {
      const Lesson* lesson = recall(node->state, call, words, count);
      if (!lesson) return NEEDS_STEPS;
      node->state = lesson->next;
      node->step = lesson->steps, node->steps_end = lesson->steps + lesson->count;
    } else if (const int status = move_data(Stream(role), call, thread.at[1], words)) {
      return status;
    }
    thread.at = words + count;
  }
}

int check_ending() {
  for (node = nodes; node < nodes + launch.nodes; node++) {
    REQUIRE(node->step == node->steps_end);
    for (const Semaphore& semaphore : node->semaphores) REQUIRE(!semaphore.unseen);
    for (int role = 0; role < 3; role++) {
      const Thread& thread = node->threads[role];
      const Clock clock = node->clocks[role];
      REQUIRE(!thread.awaits || settle(Stream(role), thread.awaits) == DONE);
      REQUIRE(thread.at == thread.end && !thread.owes_barrier);
      REQUIRE(thread.reading.precedes(clock) && thread.sending.precedes(clock));
    }
  }
  return DONE;
}

template <class T>
bool allocate(T*& array, size_t count) { return (array = (T*)calloc(count + 1, sizeof(T))); }

void free_nodes() {
  for (node = nodes; node && node < nodes + launch.nodes; node++)
    for (Semaphore& semaphore : node->semaphores)
      while (Increment* first = semaphore.unseen) semaphore.unseen = first->next, free(first);
  free(nodes), free(pages), free(page_clocks), free(stream_clocks), free(scratch_words);
  nodes = nullptr, pages = nullptr, page_clocks = stream_clocks = nullptr, scratch_words = nullptr;
}
}  // namespace

extern "C" {
void begin_launch(const Launch* given) {
  launch = *given;
  clock_vectors = (NODE_LANES * launch.nodes + 15) / 16;
  page_tiles = launch.tiles + FIRST_DST + DST_TILES * launch.nodes;
  rewrite[0] = 0, has_signalled = false;
}

void end_launch() {
  free_nodes();
  for (Lesson& lesson : lessons)
    if (lesson.steps) free(lesson.steps), lesson.steps = nullptr;
}

bool begin_nodes(uint32_t first) {
  free_nodes();
  const size_t count = launch.nodes, lanes = 16 * clock_vectors;
  if (!allocate(nodes, count) || !allocate(pages, count * launch.pages) ||
      !allocate(page_clocks, (count * launch.pages + 1) * lanes) ||
      !allocate(stream_clocks, count * (STREAMS + 2) * lanes) ||
      !allocate(scratch_words, count * launch.scratch_words))
    return false;
  Clock clock = stream_clocks;
  for (uint32_t i = 0; i < count; i++) {
    nodes[i] = {first + i + 1, NODE_LANES * i, uint32_t(launch.pages * i)};
    nodes[i].dst = launch.tiles + FIRST_DST + DST_TILES * i;
    nodes[i].scratch = scratch_words + launch.scratch_words * i;
    for (Clock& own : nodes[i].clocks) own = clock, clock += lanes;
    for (Clock& own : nodes[i].commits) own = clock, clock += lanes;
  }
  turn = idle_turns = starved_count = 0;
  return true;
}

void give_records(uint32_t number, uint32_t is_last, const uint32_t* words, uint32_t count,
                  const uint32_t* tiles) {
  Thread& thread = nodes[number / 3].threads[number % 3];
  thread.at = words, thread.end = words + count, thread.tiles = tiles;
  thread.is_last = is_last, thread.is_starved = false;
  idle_turns = starved_count = 0;
}

bool teach(uint32_t next, const Step* steps, uint32_t count) {
  *asked = {.next = next, .count = count};
  memcpy(asked->key, question, sizeof question);
  return allocate(asked->steps, count) && memcpy(asked->steps, steps, count * sizeof(Step));
}

// Goes on with the thread that it stopped at, so that one finds its answer still in `question`.
int run() {
  for (const uint32_t threads = 3 * launch.nodes; idle_turns <= threads; idle_turns++) {
    node = nodes + turn / 3;
    Thread& thread = node->threads[turn % 3];
    const int status = thread.is_starved ? BLOCKED : advance(turn % 3);
    if (status == NEEDS_RECORDS) {
      thread.is_starved = true;
      starved[2 * starved_count] = turn, starved[2 * starved_count++ + 1] = thread.loaded;
    } else if (status != DONE && status != BLOCKED) {
      return status;
    }
    turn = turn + 1 == threads ? 0 : turn + 1;
  }
  question[0] = starved_count;
  return starved_count ? NEEDS_RECORDS : check_ending();
}

uint32_t is_used(uint32_t number, uint32_t cb) {
  const Ring& ring = nodes[number].rings[cb];
  bool used = ring.producer != NOBODY || ring.consumer != NOBODY;
  for (uint32_t i = 0; i < launch.buffers[cb].capacity; i++)
    used |= pages[page_of(nodes[number], cb, i)].defined;
  return used;
}

uint32_t leftover(uint32_t number, uint32_t cb) {
  const Ring& ring = nodes[number].rings[cb];
  return ring.consumer == NOBODY ? 0 : ring.full;
}
}

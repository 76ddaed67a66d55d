// The fast path's buffers, transfers and signals. A record's words are the arguments that its
// handler in noc/transfers.py has. No page changes hands while a transfer touches it.

void publish(Stream stream, uint32_t* copy) {
  node->clocks[stream][node->lane(stream, PUBLISHED)]++;
  memcpy(copy, node->clocks[stream], 64 * clock_vectors);
}

int buffer_call(Stream stream, uint32_t call, uint32_t cb, uint32_t count) {
  REQUIRE(cb < MAX_BUFFERS && count && count <= launch.buffers[cb].capacity);
  Ring& ring = node->rings[cb];
  const Clock clock = node->clocks[stream];
  const uint32_t capacity = launch.buffers[cb].capacity;
  const bool at_back = call == reserve || call == push;
  Stream& owner = at_back ? ring.producer : ring.consumer;
  uint32_t &start = at_back ? ring.back : ring.front, &window = at_back ? ring.reserved : ring.held;
  REQUIRE((owner == stream || owner == NOBODY) && start + count <= capacity);
  owner = stream;
  const uint32_t last = page_of(*node, cb, start + count - 1);
  if (call == reserve || call == ttfuzz::wait) {
    if ((at_back ? capacity - ring.full : ring.full) < count) return BLOCKED;
    if (count <= window) return DONE;
    window = count;
    // A page that was never released has the clock before the first page's, which stays zero.
    const uint32_t* released = page_clocks + 16ul * clock_vectors * pages[last].released_with;
    observe(clock, released);
    const uint32_t packs = released[node->lane(PACKER, PUBLISHED)];
    if (stream == PACKER && packs > node->acknowledged) node->acknowledged = packs;
    return DONE;
  }
  REQUIRE(count <= window);
  for (Page* page = pages + last + 1 - count; page <= pages + last; page++) {
    REQUIRE(page->is_quiet(clock));
    page->released_with = last + 1;
    page->touched = next_tick(clock, node->lane(stream, PUBLISHED));
    page->defined &= at_back;
  }
  publish(stream, page_clocks + 16ul * clock_vectors * (last + 1));
  start = start + count == capacity ? 0 : start + count;
  window -= count;
  ring.full += at_back ? count : -count;
  if (at_back) ring.cursor = 0;
  return DONE;
}

// Some whole pages of one buffer.
struct Range {
  uint32_t cb, first, count = 0;
  Range(uint32_t address, uint32_t size) : cb(address / BUFFER_STRIDE - 1) {
    if (cb >= MAX_BUFFERS || !launch.buffers[cb].capacity) return;
    const uint32_t offset = address % BUFFER_STRIDE, page_bytes = launch.buffers[cb].page_bytes;
    first = offset / page_bytes;
    const uint32_t whole = size == page_bytes ? 1 : size / page_bytes;
    if (first * page_bytes == offset && whole * page_bytes == size &&
        first + whole <= launch.buffers[cb].capacity)
      count = whole;
  }
  bool is_acquired_by(Stream stream) const {
    if (!count) return false;
    const Ring& ring = node->rings[cb];
    auto within = [&](uint32_t at, uint32_t n) { return first >= at && first + count <= at + n; };
    return (stream == ring.producer && within(ring.back, ring.reserved)) ||
           (stream == ring.consumer && within(ring.front, ring.held));
  }
};

int move_tile(Stream stream, bool writes, const uint32_t* words) {
  const Lesson* accessor = recall(stream, read_tensor, words + 4, 3);
  if (!accessor) return NEEDS_TENSOR;
  const Tensor& tensor = launch.tensors[accessor->next];
  Thread& thread = node->threads[stream];
  const uint32_t number = *thread.tiles++;
  const Range range(words[1], words[2]);
  REQUIRE(range.count == 1 && range.is_acquired_by(stream) && !words[3]);
  REQUIRE(launch.buffers[range.cb].form == tensor.form && number < tensor.tiles);
  const Clock clock = node->clocks[stream];
  Page& page = pages[page_of(*node, range.cb, range.first)];
  Tile& tile = page_tiles[&page - pages];
  REQUIRE(page.arriving.precedes(clock) && (writes ? page.defined : page.leaving.precedes(clock)));

  Use& use = tensor.uses[number];
  const bool is_changed = use.count[READER][WRITE_BARRIERS] || use.count[WRITER][WRITE_BARRIERS];
  use.node = !use.node || use.node == node->number ? node->number : NONE;
  REQUIRE(use.node != NONE || !(writes || is_changed));
  for (int other = READER; other <= WRITER; other++)
    for (int kind = writes ? READ_BARRIERS : WRITE_BARRIERS; kind <= WRITE_BARRIERS; kind++)
      REQUIRE(use.count[other][kind] <= clock[node->lane(Stream(other), kind)]);
  const Stamp end = next_tick(clock, node->lane(stream, writes ? WRITE_BARRIERS : READ_BARRIERS));
  use.count[stream][writes] = end.count;

  char* at = writes || is_changed ? tensor.changed : tensor.given;
  at += number * tensor.element_bytes * 1024;
  if (writes) {
    thread.sending = page.leaving = next_tick(clock, node->lane(stream, FLUSHES));
    if (tensor.element_bytes == 2) narrow((Halves*)at, tile);
    else memcpy(at, &tile, sizeof tile);
  } else {
    thread.reading = page.arriving = end;
    page.defined = true;
    if (tensor.element_bytes == 2) widen(tile, (const Halves*)at);
    else memcpy(&tile, at, sizeof tile);
  }
  return DONE;
}

template <class Action>
int for_receivers(uint32_t noc, uint32_t mode, uint32_t corners, uint32_t count, Action action) {
  // Nodes that run one after another cannot reach each other.
  REQUIRE(launch.columns);
  if (noc) corners = corners << 16 | corners >> 16;
  auto byte = [&](int at) { return corners >> 8 * at & 255; };
  const uint32_t x0 = byte(0) - launch.first_column, y0 = byte(1) - launch.first_row;
  const uint32_t x1 = byte(2) - launch.first_column, y1 = byte(3) - launch.first_row;
  REQUIRE(count && x0 <= x1 && y0 <= y1);
  REQUIRE(x1 < launch.columns && y1 < launch.nodes / launch.columns);
  for (uint32_t y = y0; y <= y1; y++)
    for (Node* to = nodes + y * launch.columns + x0; to <= nodes + y * launch.columns + x1; to++)
      if (mode != MULTICAST || to != node) REQUIRE(count-- && action(*to) == DONE);
  return count ? GAVE_UP : DONE;
}

int send_pages(Stream stream, const uint32_t* words) {
  const Range to(words[4], words[6]), from(words[5], words[6]);
  REQUIRE(to.count && from.is_acquired_by(stream));
  REQUIRE(launch.buffers[to.cb].form == launch.buffers[from.cb].form);
  const Clock clock = node->clocks[stream];
  Thread& thread = node->threads[stream];
  thread.sending = next_tick(clock, node->lane(stream, FLUSHES));
  thread.writing_to_node = next_tick(clock, node->lane(stream, WRITE_BARRIERS));
  const uint32_t source = page_of(*node, from.cb, from.first);
  for (Page* page = pages + source; page < pages + source + from.count; page++) {
    REQUIRE(page->defined && page->arriving.precedes(clock));
    page->leaving = thread.sending;
  }
  return for_receivers(words[0], words[1], words[2], words[3], [&](Node& receiver) -> int {
    const uint32_t target = page_of(receiver, to.cb, to.first);
    if (target == source) return DONE;
    const Ring& ring = receiver.rings[to.cb];
    const uint32_t capacity = launch.buffers[to.cb].capacity;
    for (uint32_t i = 0; i < to.count; i++) {
      Page& page = pages[target + i];
      REQUIRE((to.first + i + capacity - ring.front) % capacity >= ring.full);
      REQUIRE(page.is_quiet(clock) && page.touched.precedes(clock));
      page.arriving = thread.writing_to_node;
      page.defined = true;
    }
    memcpy(page_tiles + target, page_tiles + source, to.count * sizeof(Tile));
    return DONE;
  });
}

// Scratch memory. All the receivers of a multicast write the same address to one word.

ScratchWord* scratch_at(Node& owner, uint32_t address) {
  const uint32_t index = (address - SCRATCH_BASE) / 4;
  return address % 4 == 0 && index < launch.scratch_words ? owner.scratch + index : nullptr;
}

bool all_have_arrived(const ScratchWord& word, Clock clock) {
  for (uint32_t i = 0; i < word.writes; i++)
    if (!word.arrivals[i].precedes(clock)) return false;
  return true;
}

int send_word(Stream stream, uint32_t line, const uint32_t* words) {
  const Clock clock = node->clocks[stream];
  const Stamp end = next_tick(clock, node->lane(stream, WRITE_BARRIERS));
  node->threads[stream].writing_to_node = end;
  REQUIRE(words[4] == 15);
  return for_receivers(words[0], UNICAST, words[1], 1, [&](Node& receiver) -> int {
    ScratchWord* word = scratch_at(receiver, words[2]);
    REQUIRE(word && word->loaded.precedes(clock));
    if (word->is_loaded) word->writes = 0, word->is_loaded = false;
    REQUIRE(!word->writes || (word->value == words[3] && word->writes < MAX_NODES));
    for (uint32_t i = 0; i < word->writes; i++) REQUIRE(word->arrivals[i].lane != end.lane);
    if (!rewrite[0] && !all_have_arrived(*word, clock)) {
      const uint32_t index = word - receiver.scratch;
      const uint32_t about[] = {node->number, stream, line, index, receiver.number};
      memcpy(rewrite, about, sizeof about);
    }
    word->value = words[3];
    word->arrivals[word->writes++] = end;
    return DONE;
  });
}

// Semaphores. A wait is shown one increment at a time, so it meets every value that any timing
// could show it. When it ends none may be left, and each later one must be caused by that end.
// No other schedule can then differ from this one.

Semaphore* semaphore_at(Node& owner, uint32_t address) {
  if (address % SEMAPHORE_STRIDE) return nullptr;
  const uint32_t local = (address - SEMAPHORE_BASE) / SEMAPHORE_STRIDE;
  const uint32_t global = (address - GLOBAL_SEMAPHORE_BASE) / SEMAPHORE_STRIDE;
  if (local < launch.semaphores) return owner.semaphores + local;
  if (global < launch.global_semaphores) return owner.semaphores + launch.semaphores + global;
  return nullptr;
}

int send_increment(Stream stream, const uint32_t* words) {
  const Clock clock = node->clocks[stream];
  REQUIRE(words[5] == 1 && node->threads[stream].writing_to_node.precedes(clock));
  node->threads[stream].owes_barrier = has_signalled = true;
  return for_receivers(words[0], words[1], words[2], words[3], [&](Node& receiver) -> int {
    Semaphore* semaphore = semaphore_at(receiver, words[4]);
    REQUIRE(semaphore && semaphore->settled.precedes(clock));
    Increment* sent = (Increment*)malloc(sizeof(Increment) + 64 * clock_vectors);
    REQUIRE(sent);
    publish(stream, sent->clock);
    sent->next = semaphore->unseen, semaphore->unseen = sent;
    return DONE;
  });
}

int settle(Stream stream, Semaphore* semaphore) {
  REQUIRE(semaphore && !semaphore->unseen);
  REQUIRE(semaphore->owner == stream || semaphore->owner == NOBODY);
  semaphore->owner = stream;
  semaphore->settled = next_tick(node->clocks[stream], node->lane(stream, PUBLISHED));
  node->threads[stream].awaits = nullptr;
  return DONE;
}

int load_value(Stream stream, const uint32_t* words) {
  Thread& thread = node->threads[stream];
  const Clock clock = node->clocks[stream];
  const bool is_spinning = words[2];
  REQUIRE(words[1] == 4);
  if (Semaphore* semaphore = semaphore_at(*node, words[0])) {
    REQUIRE(is_spinning == (thread.awaits == semaphore));
    if (is_spinning) {
      Increment* seen = semaphore->unseen;
      if (!seen) return BLOCKED;
      observe(clock, seen->clock);
      semaphore->unseen = seen->next, semaphore->value++;
      free(seen);
      thread.owes_barrier = false;
    }
    thread.awaits = semaphore, thread.loaded = semaphore->value;
    return DONE;
  }
  ScratchWord* word = scratch_at(*node, words[0]);
  REQUIRE(word && word->writes && !is_spinning && all_have_arrived(*word, clock));
  const Stamp now = next_tick(clock, node->lane(stream, PUBLISHED));
  REQUIRE(word->loaded.lane == now.lane || word->loaded.precedes(clock));
  word->loaded = now, word->is_loaded = true;
  thread.loaded = word->value;
  return DONE;
}

int move_data(Stream stream, uint32_t call, uint32_t line, const uint32_t* words) {
  Thread& thread = node->threads[stream];
  if (thread.awaits && !(call == load_word && words[2]))
    REQUIRE(settle(stream, thread.awaits) == DONE);
  if (call == reserve || call == push || call == ttfuzz::wait || call == pop)
    return buffer_call(stream, call, words[0], words[1]);
  if (call == load_word) return load_value(stream, words);
  if (call == store_word) {
    Semaphore* semaphore = semaphore_at(*node, words[0]);
    REQUIRE(words[1] == 4 && settle(stream, semaphore) == DONE);
    semaphore->value = words[2];
    return DONE;
  }
  // One NoC for each thread, so that a barrier covers all that it has sent.
  REQUIRE(words[0] < 2 && (thread.noc == words[0] || thread.noc == NONE));
  thread.noc = words[0];
  const Clock lanes = node->clocks[stream] + node->lane(stream, 0);
  switch (call) {
    case read_tensor:
    case write_tensor: return move_tile(stream, call == write_tensor, words);
    case write_nodes: return send_pages(stream, words);
    case write_word: return send_word(stream, line, words);
    case increment: return send_increment(stream, words);
    case read_barrier: return lanes[READ_BARRIERS]++, DONE;
    case write_barrier: return lanes[WRITE_BARRIERS]++, lanes[FLUSHES]++, DONE;
    case writes_flushed: return lanes[FLUSHES]++, DONE;
    case atomic_barrier: return thread.owes_barrier = false, DONE;
  }
  return GAVE_UP;
}

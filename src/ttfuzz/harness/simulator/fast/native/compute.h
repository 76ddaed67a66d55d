// The fast path's compute. The three streams take turns in the order of the source, which is one
// legal schedule. The steps are those that steps.py makes.

void accumulate(uint32_t slot, const Tile& a, const Tile& b, uint32_t kind, bool adds) {
  static Tile result, sum;
  Tile& held = node->dst[DST_TILES / 2 * node->math_half + slot];
  matrix_unit(result, a, b, kind);
  adds &= node->written[node->math_half] >> slot & 1;
  if (adds) matrix_unit(sum, held, result, ELWADD);
  round_into(held, adds ? sum : result, launch.dst_rounding);
  node->written[node->math_half] |= 1 << slot;
}

const Tile& to_pack(uint32_t slot) {
  static const Tile zeros = {};
  const bool is_written = node->written[node->pack_half] >> slot & 1;
  return is_written ? node->dst[DST_TILES / 2 * node->pack_half + slot] : zeros;
}

int pack(const Step& step) {
  const auto [_, slot, cb, given_offset, rounding, summing] = step;
  REQUIRE(node->awaited && (slot < launch.dst_slots || slot == PACK_TILE));
  Ring& ring = node->rings[cb];
  const uint32_t offset = given_offset == NONE ? ring.cursor++ : given_offset;
  REQUIRE(ring.producer == PACKER && offset < ring.reserved);
  Page& page = pages[page_of(*node, cb, ring.back + offset)];
  Tile& tile = page_tiles[&page - pages];
  REQUIRE(page.is_quiet(node->clocks[PACKER]));
  const Tile& source = slot == PACK_TILE ? launch.tiles[PACK_TILE] : to_pack(slot);
  round_into(summing == NONE ? tile : launch.tiles[PACK_TILE], source, rounding);
  if (summing != NONE) {
    REQUIRE(page.defined);
    calculate(tile, tile, launch.tiles[PACK_TILE], ELWADD);
    round_into(tile, tile, summing);
  }
  page.defined = true;
  page.touched = next_tick(node->clocks[PACKER], node->lane(PACKER, PUBLISHED));
  node->packed_at[launch.buffers[cb].form] = page.touched.count;
  return DONE;
}

int compute(const Step& step) {
  switch (step.code) {
    case BUFFER_CALL:
      node->has_news = true;
      return buffer_call(step.a == reserve || step.a == push ? PACKER : UNPACKER, step.a, step.b,
                         step.c);
    case ACQUIRE_DST:
      REQUIRE(node->committed < launch.sections);
      node->acquired = true;
      break;
    case COMMIT_DST:
      REQUIRE(node->acquired);
      node->acquired = false;
      memcpy(node->commits[node->committed++], node->clocks[MATHS], 64 * clock_vectors);
      node->math_half = (node->math_half + 1) % launch.sections;
      break;
    case AWAIT_DST:
      REQUIRE(node->committed);
      node->awaited = true;
      observe(node->clocks[PACKER], node->commits[0]);
      break;
    case RELEASE_DST:
      REQUIRE(node->awaited);
      node->awaited = false;
      if (--node->committed) memcpy(node->commits[0], node->commits[1], 64 * clock_vectors);
      node->written[node->pack_half] = 0;
      node->pack_half = (node->pack_half + 1) % launch.sections;
      break;
    case RESTART:
      REQUIRE(!node->committed);
      for (uint32_t code = 0; code < MAX_FORMAT_CODE; code++)
        REQUIRE(code == step.a || node->packed_at[code] <= node->acknowledged);
      memset(node->packed_at, 0, sizeof node->packed_at);
      node->math_half = node->pack_half = 0;
      break;
    case UNPACK_OPERAND: {
      const Ring& ring = node->rings[step.a];
      const uint32_t page = page_of(*node, step.a, ring.front + step.b);
      REQUIRE(ring.consumer == UNPACKER && step.b < ring.held && pages[page].defined);
      const Tile* operand = page_tiles + page;
      Tile& copy = launch.tiles[step.e];
      if (step.c != EXACT || step.d) round_into(copy, *operand, step.c), operand = &copy;
      node->operands[step.e] = operand;
      break;
    }
    case USE_DST:
      REQUIRE(node->acquired && step.a < launch.dst_slots);
      if (step.b && node->has_news) observe(node->clocks[MATHS], node->clocks[UNPACKER]);
      node->has_news &= !step.b;
      break;
    case MOVE_OPERAND:
      round_into(node->dst[DST_TILES / 2 * node->math_half + step.a], *node->operands[0], EXACT);
      node->written[node->math_half] |= 1 << step.a;
      break;
    case CALCULATE:
      accumulate(step.a, *node->operands[step.b], *node->operands[step.c], step.d, step.e);
      break;
    case STAGE_PACK:
      REQUIRE(step.a < launch.dst_slots);
      launch.tiles[PACK_TILE] = to_pack(step.a);
      break;
    case PACK_PAGE:
      return pack(step);
    case CALL_PYTHON:
      // The second time round, Python has answered with the slots that are written.
      if ((node->is_asking = !node->is_asking)) {
        question[0] = step.a;
        question[1] = node->dst - launch.tiles + DST_TILES / 2 * node->math_half;
        question[2] = node->written[node->math_half];
        return NEEDS_CALL;
      }
      node->written[node->math_half] = question[2];
  }
  return DONE;
}

// Loaded into the compiler. A breakpoint marks its block as reached, and then removes itself.
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

namespace {

constexpr uint8_t INT3 = 0xCC;

struct Site {
  uint8_t *address;
  // Its place in `wanted` and `reached`.
  uint32_t flag;
  uint8_t original, armed;
};

// In order of address.
Site *sites;
size_t count;
// Shared with the harness, so that what was reached outlives an abort.
const uint8_t *wanted;
uint8_t *reached;

void on_trap(int, siginfo_t *, void *context) {
  greg_t &pc = static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_RIP];
  uint8_t *at = reinterpret_cast<uint8_t *>(pc - 1);
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (sites[middle].address < at) low = middle + 1; else high = middle;
  }
  if (low == count || sites[low].address != at || sites[low].original == INT3) {
    // The compiler's own trap, which must end it as it would without us.
    signal(SIGTRAP, SIG_DFL);
    raise(SIGTRAP);
    return;
  }
  *at = sites[low].original;
  sites[low].armed = 0;
  reached[sites[low].flag] = 1;
  --pc;
}

// LLVM sets its own handler for SIGTRAP when it is first asked to report crashes.
int sigaction_but_for_traps(int number, const struct sigaction *action, struct sigaction *old) {
  return sigaction(number, number == SIGTRAP ? nullptr : action, old);
}

bool unprotect(const void *address, int protection) {
  uintptr_t size = getpagesize(), page = reinterpret_cast<uintptr_t>(address) & -size;
  return mprotect(reinterpret_cast<void *>(page), size, protection | PROT_READ | PROT_WRITE) == 0;
}

}  // namespace

extern "C" bool guard_handler(void **slot) {
  if (!unprotect(slot, PROT_NONE)) return false;
  *slot = reinterpret_cast<void *>(sigaction_but_for_traps);
  return true;
}

// Takes out any earlier breakpoints. `flags` has `wanted`, and then `reached`.
extern "C" bool prepare(Site *new_sites, size_t new_count, uint8_t *flags, size_t flag_count) {
  for (Site *site = sites; site < sites + count; ++site)
    if (site->armed) *site->address = site->original;
  count = 0;
  uintptr_t size = getpagesize(), last_page = 0;
  for (Site *site = new_sites; site < new_sites + new_count; ++site) {
    uintptr_t page = reinterpret_cast<uintptr_t>(site->address) & -size;
    if (page != last_page && !unprotect(site->address, PROT_EXEC)) return false;
    last_page = page;
    site->original = *site->address;
  }
  sites = new_sites, count = new_count;
  wanted = flags, reached = flags + flag_count;
  return true;
}

extern "C" void arm() {
  static struct sigaction action;
  action.sa_sigaction = on_trap;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
  for (Site *site = sites; site < sites + count; ++site) {
    if (site->armed == wanted[site->flag]) continue;
    site->armed = wanted[site->flag];
    *site->address = site->armed ? INT3 : site->original;
  }
}

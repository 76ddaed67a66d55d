"""Proves, on one node, that one buffer is done with before another is first used."""

from collections import Counter, defaultdict


class Lifetimes:
    """From each thread's events, by program order and by the push that each wait needs."""

    def __init__(self, threads, compute):
        self.counts = defaultdict(set)
        self.owners = defaultdict(set)
        self._tiles = Counter()
        self._pushes = defaultdict(list)
        self._starts, self._ends = defaultdict(dict), defaultdict(dict)
        clocks = {thread: Counter() for thread in threads}
        # A wait holds back only the unpacker. The packer learns of it once a tile is read.
        unread = Counter()
        moved = True
        while moved:
            moved = False
            for thread, events in threads.items():
                clock = clocks[thread]
                for event in events[clock[thread] :]:
                    if event.verb == "wait":
                        if (pushed := self._push_for(event)) is None:
                            break
                        learner = unread if thread == compute else clock
                        learner |= pushed
                    if thread == compute and event.verb == "read":
                        clock |= unread
                    clock[thread] += 1
                    moved = True
                    self._note(thread, event, clock)
        self._is_whole = all(clocks[t][t] == len(events) for t, events in threads.items())

    def _push_for(self, wait):
        last = self._tiles[wait.subject, "pop"] + wait.count
        pushes = self._pushes[wait.subject]
        return pushes[last - 1] if last <= len(pushes) else None

    def _note(self, thread, event, clock):
        verb, index, count, _ = event
        if verb not in ("reserve", "push", "wait", "pop", "read", "write"):
            return
        if count:
            self.counts[index].add(count)
            self.owners[index].add((thread, verb))
            self._tiles[index, verb] += count
        if verb == "push":
            self._pushes[index] += [clock.copy()] * count
        if verb in ("reserve", "write") and thread not in self._starts[index]:
            self._starts[index][thread] = clock.copy()
        self._ends[index][thread] = clock[thread]

    def is_over_before(self, first, second, *, is_careless=False):
        """A careless proof asks only that no consumer of both takes the second too soon."""
        if not self._is_whole or not 0 < self._tiles[first, "push"] == self._tiles[first, "pop"]:
            return False
        ends, starts = self._ends[first], self._starts[second].values()
        if is_careless:
            consumers = {thread for thread, verb in self.owners[first] if verb == "pop"}
            return all(ends[t] < self._ends[second].get(t, 0) for t in consumers)
        return bool(starts) and all(s[t] >= end for s in starts for t, end in ends.items())

"""Triggers in the names that a loop or a branch binds anew."""

from ttfuzz.harness.records.triggers.table import entry, trigger
from ttfuzz.reference.kernel.analysis.outline import Event, Outline, Value, within
from ttfuzz.reference.kernel.analysis.queries import handles_reused_in_branch
from ttfuzz.reference.kernel.features.scopes import (
    COMPUTE,
    PIPED_THREAD,
    applying,
    events,
    threads,
    values,
)
from ttfuzz.reference.kernel.language import model as m

entry("rebound-in-loop-without-reading", values("loop-merge"),
      lambda merge: merge not in merge.args[-1].graph(), odds=0.8,
      aim="index-rebound-in-loop value-rebound-in-loop", brought_by="carried-block")  # fmt: skip


@trigger(values("loop-merge"))
def swapped_in_loop(merge: Value) -> bool:
    other = merge.args[-1]
    return other is not merge and other.op == "loop-merge" and merge in other.graph()


@trigger(events("assign"))
def block_updated_in_region(event: Event) -> bool:
    is_update = isinstance(event.statement, m.Update) and event.value.args[0].op == "block"
    return is_update and len(event.path) > len(event.value.args[0].path)


@trigger(applying("if-merge"))
def reset_hides_recurrence(outline: Outline) -> bool:
    """One arm leaves a carried name as it is, and neither the other nor the test reads it."""

    def test_of(merge: Value) -> Value:
        earlier = (e for e in outline.of("if") if e.at < merge.at)
        return [e for e in earlier if len(e.path) <= len(merge.path)][-1].value

    return any(
        kept.op == "loop-merge"
        and len(merge.path) > len(kept.path)
        and kept not in other.graph()
        and kept not in test_of(merge).graph()
        for merge in outline.applying("if-merge")
        for kept, other in (merge.args, merge.args[::-1])
    )


def _name_of(event: Event) -> str:
    return getattr(event.statement, "name", "")


@trigger(COMPUTE)
def with_target_taken_for_carried(outline: Outline) -> bool:
    """In a loop, a name from before it is bound by `with`, and then rebound from itself."""
    axes = {name for each in outline.coordinates for name in (each.x, each.y)}
    for event in outline.of("assign"):
        name = _name_of(event)
        for block in event.value.blocks(through_merges=False):
            if block.in_with and _name_of(outline.events[block.at]) == name:
                older = [e.path for e in outline.events[: block.at] if _name_of(e) == name]
                outer = (p for p in older + [()] * (name in axes) if within(block.path, p))
                if any(r.kind == "for" for path in outer for r in block.path[len(path) :]):
                    return True
    return False


@trigger(threads(lambda outline: outline.of("if")))
def dead_name_changes_type_in_if(outline: Outline) -> bool:
    """The front end does not look at what `with` binds."""
    return any(old.kind != new.kind for old, new in handles_reused_in_branch(outline)) or any(
        merge.kind == "conflict"
        and not any(block.in_with and len(block.path) > len(merge.path) for block in merge.blocks())
        for merge in outline.applying("if-merge")
    )


@trigger(PIPED_THREAD)
def name_bound_in_pipe_scope(outline: Outline) -> bool:
    """In a `with` that reserves a block and calls a net, and read after it."""
    return any(
        block.at < part.at <= block.end and (part.args or part.op == "node")
        for block in outline.blocks
        if block.in_with and block.side == "reserve"
        if any(block.at < call.at < block.end for call in outline.of("pipes"))
        for event in outline.events[block.end :]
        for value in event.values
        for part in value.graph()
    )

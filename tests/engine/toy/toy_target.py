"""A target whose programs are lists of words, with compilers whose bugs are chosen by name.

A compiler's SPEC is a comma-separated list of the faults in `ToySession._judge`, or `good`.
The compiler `built` has those in the file `build`, and a file `NAME.faults` has its own.
"""

import os
import random
import signal
import time
from dataclasses import replace
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.target import Explanation, Session, Target
from ttfuzz.oracles.observation import BufferEvent, Place
from ttfuzz.oracles.verdict import DECLINED, Judgement, Listing, Verdict

WORDS = ("add", "sub", "mul", "loop", "if", "pop", "push", "wait", "copy", "pipe", "fill", "exp")
PAIR_FAULTS = {
    "sub-loop": ({"sub", "loop"}, Verdict.WRONG_VALUE, "values differ"),
    "pop-if": ({"pop", "if"}, Verdict.PROTOCOL, "pop without wait"),
    "deep": ({"sub", "pipe", "exp"}, Verdict.WRONG_VALUE, "values differ"),
    "abort": ({"mul", "fill"}, Verdict.CRASH, "assertion <b>failed</b> \x1b[0m```"),
    "mul-fill": ({"mul", "fill"}, Verdict.WRONG_VALUE, "values differ"),
    "new-call": ({"copy", "wait"}, Verdict.UNSUPPORTED, "unmodelled call noc_magic"),
    "no-pipe": ({"pipe"}, Verdict.WRONG_REJECT, "unknown word"),
    "all-wrong": (set(), Verdict.WRONG_VALUE, "values differ"),
    "unread-pipe": ({"pipe"}, Verdict.UNSUPPORTED, "unreadable compiler output"),
    "all-unsupported": (set(), Verdict.UNSUPPORTED, "unmodelled call"),
}
# What each of these compilers declines.
DECLINES = {"declines": {"fill", "exp"}, "declines-sub": {"sub", "loop"}, "declines-all": set()}
# What each of these does one time in ten.
AT_RANDOM = {
    "random-wrong": Judgement(Verdict.WRONG_VALUE, "off", "values differ", True, output="bad"),
    "random-abort": Judgement(Verdict.CRASH, "it aborted", "abort"),
    "random-output": Judgement(Verdict.PASS, compared=True, output="other"),
}
# And these, the first time that they see one of a few programs.
ONCE = {
    "busy-simulator": Judgement(Verdict.HANG, "it hung", "hang", True, output="usual"),
    "busy-compiler": Judgement(Verdict.CRASH, "no answer", "compiler-timeout"),
    "once-abort": AT_RANDOM["random-abort"],
    "once-wrong": AT_RANDOM["random-wrong"],
}


class ToySession(Session):
    def __init__(self, target, setup):
        self.target, self.setup = target, setup
        spec = self.build if setup.compiler == "built" else setup.compiler
        self.faults = (Path(spec).read_text() if spec.endswith(".faults") else spec).split(",")
        self.seen = set()
        self.random = random.Random(setup.compiler)

    @property
    def version(self):
        return f"toy {self.setup.compiler}"

    @property
    def build(self):
        return Path("build").read_text() if Path("build").exists() else ""

    @property
    def checks_assertions(self):
        return "no-assertions" not in self.faults

    def missing_features(self):
        return frozenset({"pipe"} if {"no-pipe", "old-pipe"} & {*self.faults} else ())

    def judge(self, programs):
        return [self._judge(program) for program in programs]

    def _judge(self, program):
        words = set(program)
        if "slow" in self.faults:
            time.sleep(0.003)
        if "segv" in self.faults and {"push", "exp", "add"} <= words:
            os.kill(os.getpid(), signal.SIGKILL)
        if "raises" in self.faults and {"push", "exp", "add"} <= words:
            raise KeyError("a fault of the harness")
        if "mostly-wrong" in self.faults and len(program) > 5:
            return AT_RANDOM["random-wrong"]
        if "pipe-and-more" in self.faults and "pipe" in words and len(words) > 1:
            return AT_RANDOM["random-wrong"]
        if "unread-long" in self.faults and len(program) > 8:
            return Judgement(Verdict.UNSUPPORTED, "too long", f"{len(program)} words")
        if any(f"flaky-{word}" in self.faults for word in words) and self.random.random() < 0.3:
            return AT_RANDOM["random-wrong"]
        if "no-evidence" in self.faults:
            return Judgement(Verdict.PASS)
        for name in self.faults:
            once = name in ONCE and len(program) == 7 and not self.seen
            lucky = Path("lucky").exists()
            if not lucky and (once or (name in AT_RANDOM and self.random.random() < 0.1)):
                self.seen.add(program)
                return replace((ONCE | AT_RANDOM)[name], listings=(Listing("out", "cpp", name),))
            if name == "unexplained" and "exp" in words:
                return Judgement(Verdict.UNSUPPORTED, "why?", "not shown due", refusal="no exp")
            if name in DECLINES and DECLINES[name] <= words:
                said = f"line {len(program)}: '{min(words, default='')}' is in a \\ place\x7f, é"
                return Judgement(Verdict.PASS, symptom=DECLINED, evidence="it may", refusal=said)
        for name, (needs, verdict, symptom) in PAIR_FAULTS.items():
            if name in self.faults and needs <= words and "--safe" not in words:
                if verdict is Verdict.UNSUPPORTED and "noc_magic" in self.setup.waived_calls:
                    symptom = "waived call noc_magic"
                marked = tuple(i for i, word in enumerate(program, 1) if word in needs)
                listing = Listing("out.cpp", "cpp", "".join(f"{w}();\n" for w in program), marked)
                detail = f"{symptom} on {self.setup.backend} {self.setup.device_id}"
                return Judgement(
                    verdict, detail, symptom, verdict.is_miscompile, listings=(listing,)
                )
        warnings = ("shared: in every output",)
        if "no-barrier" in self.faults and {"pipe", "copy"} <= words:
            warnings += ("signal-before-data: no <barrier>",)
        right = Judgement(Verdict.PASS, compared=True, emitted=frozenset(words), output="usual")
        return replace(right, warnings=warnings)

    def check(self, path):
        results = []
        for text in filter(str.strip, path.read_text().split("---")):
            try:
                program = self.target.loads(text)
            except ValueError as error:
                results.append((None, Judgement(Verdict.UNSUPPORTED, str(error), "unreadable")))
            else:
                stale = "stale-cache" in self.faults and results
                wrong = AT_RANDOM["random-wrong"]
                result = (program, wrong if stale else self._judge(program))
                if result not in results:
                    results.append(result)
        return results

    def explain(self, program, judgement):
        event = BufferEvent((0, 0), 0, "unpack", "pop", Place("out.cpp", 1), "hf.")
        return Explanation(
            f"[toy] {' with '.join(sorted(program))}: {judgement.symptom}",
            expected="the right values",
            command="toyc {file}",
            regression_test="// CHECK: right\n",
            timeline=(event,),
        )

    def close(self):
        pass


class ToyTarget(Target):
    name = "toy"
    suffix = ".toy"
    default_compiler = "good"
    releases = ("good", "sub-loop", "sub-loop,pop-if", "pop-if")
    all_features = frozenset(WORDS)
    all_emitted = frozenset({*WORDS, "never"})

    def prepare(self, setup, progress):
        if setup.compiler == "absent":
            raise SetupError("There is no such toy.")

    def open(self, setup):
        return ToySession(self, setup)

    def generate(self, choices, steering):
        palette = [word for word in WORDS if choices.chance(0.5)] or ["add"]
        program = ()
        for _ in range(choices.integer(1, 24)):
            longer = (*program, choices.pick(palette))
            if steering.allows(self.features(longer)):
                program = longer
        return program

    def mutate(self, program, choices, steering):
        mutant = (*program, choices.pick(WORDS))
        return mutant if steering.allows(self.features(mutant)) else None

    def dumps(self, program):
        return "".join(f"{word}\n" for word in program)

    def loads(self, text):
        for word in set(text.split()) - {*WORDS, "--safe"}:
            raise ValueError(f"{word} is no word")
        return tuple(text.split())

    def features(self, program):
        return frozenset(program) & self.all_features

    trigger = features

    def smaller(self, program):
        for word in dict.fromkeys(program):
            yield tuple(other for other in program if other != word)
        for position in range(len(program)):
            yield program[:position] + program[position + 1 :]

    def size(self, program):
        return len(program)

    def option_variants(self, program):
        return {"--safe": (*program, "--safe")}

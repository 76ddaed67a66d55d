<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="ttfuzz fuzz" time="35.48" tests="5" failures="3" errors="0" skipped="1">
    <testcase classname="ttfuzz.kernel" name="enough cases were compared">
      <system-out>14 cases in 35s: 14 distinct, 12 compared.
Verdicts: 10 pass, 1 wrong-value, 2 protocol, 1 crash.
Not compared: 1 pass: declined
Not compared: 1 crash: Assertion `other &amp;&amp; other-&gt;block == block &amp;&amp; "Expected other ...
Reached 94 of 238 features, and 2,402 of at most 28,203 pairs.
Never reached: accumulation-into-held-blocks, bitwise-index, broadcast-across-reduction, broadcast-stored-twice, callback-inside-with, comparison-operator-on-blocks, conditional-accumulation, conditional-beside-plain-contribution and 136 more.
Never emitted: acos_tile, acos_tile_init, atan_tile, atan_tile_init, bfloat16_greater, binary_min_tile, binary_min_tile_init, ceil_tile and 64 more.
Not generated, as the compiler lacks them: extern-release.</system-out>
    </testcase>
    <testcase classname="ttfuzz.kernel" name="wrong-value 837257f176">
      <failure message="[ttl][dfb] Wrong result with operation on held blocks"># [ttl][dfb] Wrong result with operation on held blocks

tile out[0, 0] has -4 at [0, 0], where 0 belongs; 1 of 1 tiles are wrong

## To Reproduce

```python
# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp, out):
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with dst.reserve() as o:
            a = src.wait()
            b = src.wait()
            o.store(a + b)

    @ttl.datamovement()
    def reader():
        for i in range(2):
            with src.reserve() as slot:
                ttl.copy(inp[0, i], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot2:
            ttl.copy(slot2, out[0, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
```

```sh
python reproducer.py
```

**Observed** on tt-lang 1.1.6: wrong-value.

compute:

```cpp
...
  size_t v3 = 0;
...
  CircularBuffer cb_ctarg_1(get_compile_time_arg_val(1));
  cb_ctarg_0.reserve_back(v2);
  cb_ctarg_1.wait_front(v1);
  binary_op_init_common(get_compile_time_arg_val(1), get_compile_time_arg_val(1), get_compile_time_arg_val(0));
  tile_regs_acquire();
  add_tiles_init(get_compile_time_arg_val(1), get_compile_time_arg_val(1));
  add_tiles(get_compile_time_arg_val(1), get_compile_time_arg_val(1), v3, v3, v3);  // &lt;-- at fault
  tile_regs_commit();
  tile_regs_wait();
  pack_tile&lt;true&gt;(v3, get_compile_time_arg_val(0), v3);
  tile_regs_release();
  cb_ctarg_1.pop_front(v1);
  cb_ctarg_0.push_back(v2);
...
```

**Expected:** The kernel compiles, and runs to its end with every buffer released in order. Naming each block by its first tile, dst carries (inp[0, 0] + inp[0, 1]); src carries inp[0, 0], inp[0, 1].

With this change the compiler gets it right:

```diff
--- reproducer.py
+++ twin.py
@@ -22,5 +22,5 @@
             a = src.wait()
             b = src.wait()
-            o.store(a + b)
+            o.store(b)
 
     @ttl.datamovement()
```

It passes under `--no-ttl-fpu-binary-ops`.

Found by ttfuzz (seed 2, shard 1, case 2).
</failure>
    </testcase>
    <testcase classname="ttfuzz.kernel" name="protocol b9962e5722">
      <failure message="[ttl][dfb] Broken contract (wrong-format) with float32 in narrow registers"># [ttl][dfb] Broken contract (wrong-format) with float32 in narrow registers

unpack on node (0, 0) (compute line 30) unpacks the float32 of buffer 3 straight into a 16-bit DST

## To Reproduce

```python
# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1), fp32_dest_acc_en=False)
def kernel(inp):
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with dst.reserve() as o, src.wait() as a, src2.wait() as b, src3.wait() as c:
            o.store(a + b + c)

    @ttl.datamovement()
    def reader():
        with src.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()
        with src2.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()
        with src3.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot2:
            pass


kernel(
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
```

```sh
python reproducer.py
```

**Observed** on tt-lang 1.1.6: protocol.

compute:

```cpp
...
  size_t v2 = 1;
  size_t v3 = 0;
...
  cb_ctarg_1.wait_front(v1);
  cb_ctarg_2.wait_front(v1);
  cb_ctarg_3.wait_front(v1);
  binary_op_init_common(get_compile_time_arg_val(1), get_compile_time_arg_val(2), get_compile_time_arg_val(0));
  tile_regs_acquire();
  copy_tile_init(get_compile_time_arg_val(3));
  copy_tile(get_compile_time_arg_val(3), v3, v2);  // &lt;-- at fault
  add_tiles_init(get_compile_time_arg_val(1), get_compile_time_arg_val(2));
  add_tiles(get_compile_time_arg_val(1), get_compile_time_arg_val(2), v3, v3, v3);
  add_binary_tile_init();
  add_binary_tile(v3, v2, v3);
  tile_regs_commit();
  tile_regs_wait();
...
```

**Expected:** The kernel compiles, and runs to its end with every buffer released in order. Naming each block by its first tile, dst carries ((inp[0, 0] + inp[0, 0]) + inp[0, 0]); src carries inp[0, 0]; src2 carries inp[0, 0]; src3 carries inp[0, 0].

With this change the compiler gets it right:

```diff
--- reproducer.py
+++ twin.py
@@ -12,5 +12,5 @@
 
 
-@ttl.operation(grid=(1, 1), fp32_dest_acc_en=False)
+@ttl.operation(grid=(1, 1))
 def kernel(inp):
     dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
```

It passes under `fp32_dest_acc_en=True`.

Found by ttfuzz (seed 2, shard 1, case 3).
</failure>
    </testcase>
    <testcase classname="ttfuzz.kernel" name="crash 853b852a96">
      <failure message="[ttl][compiler] Compiler crash with operation on held blocks, value stored in two regions"># [ttl][compiler] Compiler crash with operation on held blocks, value stored in two regions

the compiler aborted: Assertion \`other \&amp;\&amp; other-&gt;block == block \&amp;\&amp; "Expected other operation to have the same parent block."' failed

The IR is first wrong after convert-ttl-to-compute.

## To Reproduce

```python
# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp):
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        a = src.wait()
        b = src.wait()
        v = b + a
        if not x:
            with dst.reserve() as o:
                o.store(v)
        else:
            with dst2.reserve() as o2:
                o2.store(v)

    @ttl.datamovement()
    def reader():
        for i in range(2):
            with src.reserve() as slot:
                ttl.copy(inp[0, i], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot2:
            pass


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
```

```sh
python reproducer.py
```

**Observed** on tt-lang 1.1.6: crash.

compiler:

```text
python3.12: /home/runner/work/tt-lang/tt-lang/third-party/llvm-project/mlir/lib/IR/Operation.cpp:382: bool mlir::Operation::isBeforeInBlock(Operation *): Assertion `other &amp;&amp; other-&gt;block == block &amp;&amp; "Expected other operation to have the same parent block."' failed.
```

**Expected:** The kernel compiles, and runs to its end with every buffer released in order. Naming each block by its first tile, src carries inp[0, 0], inp[0, 1]; dst carries (inp[0, 1] + inp[0, 0]).

With this change the compiler gets it right:

```diff
--- reproducer.py
+++ twin.py
@@ -16,18 +16,12 @@
     src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
     dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
-    dst2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
 
     @ttl.compute()
     def compute():
-        x, y = ttl.node(dims=2)
         a = src.wait()
         b = src.wait()
         v = b + a
-        if not x:
-            with dst.reserve() as o:
-                o.store(v)
-        else:
-            with dst2.reserve() as o2:
-                o2.store(v)
+        with dst.reserve() as o:
+            o.store(v)
 
     @ttl.datamovement()
```

Found by ttfuzz (seed 2, shard 1, case 11).
</failure>
    </testcase>
    <testcase classname="ttfuzz.kernel" name="known my-accumulation">
      <skipped message="[ttl][dfb] Wrong result with accumulation outside loop" />
    </testcase>
  </testsuite>
</testsuites>

// Pairs of reads that only a sequenced-before rule orders.
dataflow.graph private @two_volatile(
    %go: none, %i: index, %m: memref<8xf32>) -> ()
    attributes {input_segments = array<i32: 1, 0, 1>,
                result_segments = array<i32: 0, 0, 0>} {
  %x, %x_done = dataflow.load %m[%i] %go {contract = #dataflow.plain_access<is_volatile = true>} : memref<8xf32>
  %y, %y_done = dataflow.load %m[%i] %go {contract = #dataflow.plain_access<is_volatile = true>} : memref<8xf32>
  dataflow.graph.return %go : none
}

dataflow.graph private @after_acquire(%go: none, %i: index, %m: memref<8xi32>, %n: memref<8xi32>) -> ()
    attributes {input_segments = array<i32: 1, 0, 2>, result_segments = array<i32: 0, 0, 0>} {
  %x, %x_done = dataflow.load %m[%i] %go {contract = #dataflow.atomic_access<ordering = acquire, sync_scope = <system>, source_alignment_bytes = 4>} : memref<8xi32>
  %y, %y_done = dataflow.load %n[%i] %go {contract = #dataflow.plain_access<is_volatile = true>} : memref<8xi32>
  dataflow.graph.return %go : none
}

dataflow.graph private @two_atomic(%go: none, %i: index, %m: memref<8xi32>) -> ()
    attributes {input_segments = array<i32: 1, 0, 1>, result_segments = array<i32: 0, 0, 0>} {
  %x, %x_done = dataflow.load %m[%i] %go {contract = #dataflow.atomic_access<ordering = seq_cst, sync_scope = <system>, source_alignment_bytes = 4>} : memref<8xi32>
  %y, %y_done = dataflow.load %m[%i] %go {contract = #dataflow.atomic_access<ordering = seq_cst, sync_scope = <system>, source_alignment_bytes = 4>} : memref<8xi32>
  dataflow.graph.return %go : none
}

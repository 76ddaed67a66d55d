"""At each launch, main's runner asks how memory is aligned and how much of L1 is free."""


def install():
    import ttnn
    from ttl import kernel_runner

    describe = kernel_runner.build_cb_descriptors

    def ask_first(tensors, **others):
        device, l1 = tensors[0].device(), ttnn.BufferType.L1
        reports = ttnn._ttnn.reports
        base = ttnn.get_allocator_base_address(device, l1)
        pages = [page for page in reports.get_buffer_pages(device) if page.buffer_type == l1]
        limit = reports.get_device_info(device).cb_limit
        free = min([limit, *(page.page_address - base for page in pages)])
        alignment = {"blackhole": 64, "wormhole_b0": 32}[device.arch().name.lower()]
        if int(ttnn.get_dram_alignment()) != alignment or free <= 0:
            raise RuntimeError("the device has the wrong alignment, or no room for buffers")
        return describe(tensors=tensors, **others)

    kernel_runner.build_cb_descriptors = ask_first

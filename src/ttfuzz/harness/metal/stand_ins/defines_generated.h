// tt-metal writes a compute kernel's defines here. Ours open the kernel's own text.

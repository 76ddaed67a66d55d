"""The usual worker, which also spends the time that a script run alone spends on its tensors."""

from pathlib import Path
from typing import Any

import ttnn

from . import on_host, scripts, server, standin
from .channel import Channel
from .virtual_ttnn import placing


def main(harness: Channel, scratch: Path) -> None:
    real_tensor = ttnn.Tensor

    def at_full_cost(tensor: Any, dtype: Any = None, **form: Any) -> Any:
        if dtype in (ttnn.bfloat16, ttnn.float32):
            real_tensor(tensor=tensor, data_type=dtype, layout=form.get("layout"))
        return placing.from_torch(tensor, dtype, **form)

    standin.install()
    ttnn.from_torch = at_full_cost
    scripts.intercept_operations()
    server.serve(harness, scratch, on_host.HANDLERS)

"""Starts the `ttfuzz` command, which `python -m ttfuzz` does too."""

import os
import signal


def _give_up(*_: object) -> None:
    os.write(2, b"Error: Interrupted.\n")
    os._exit(2)


def main() -> None:
    # An import that Ctrl-C breaks off can raise anything, and so far there is nothing to clean up.
    usual = signal.getsignal(signal.SIGINT)
    if usual is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _give_up)
    from ttfuzz.harness import cli

    try:
        signal.signal(signal.SIGINT, usual)
        cli.main(prog_name="ttfuzz")
    except KeyboardInterrupt:
        _give_up()
    finally:
        # The answer has been given, and Python's own winding down is not worth interrupting.
        signal.signal(signal.SIGINT, signal.SIG_IGN)


if __name__ == "__main__":
    main()

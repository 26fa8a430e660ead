"""A kernel for one notebook. It is started here, not by papermill, so that the two can load at the same time."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

SET_UP = (
    "import atexit, gc",
    # A short-lived kernel spends much of its time collecting garbage that is not there: during imports, and at exit.
    "gc.set_threshold(100_000); atexit.register(gc.freeze)",
    # ipykernel 7 may stop its output thread while its control thread still flushes to it, and then hangs until killed.
    "atexit.register(get_ipython().kernel.control_thread.join, 1)",
    "del atexit, gc",
)
ARGUMENTS = (
    "--IPKernelApp.log_level=CRITICAL",
    f"--IPKernelApp.exec_lines={'; '.join(SET_UP)}",
    "--HistoryManager.enabled=False",
)


class Manager(AsyncKernelManager):
    """Remembers the client that papermill opens, which closes only those of kernels that it started itself."""

    opened: AsyncKernelClient | None = None
    has_answered = False

    def client(self, **options: Any) -> AsyncKernelClient:  # type: ignore[override]
        self.opened = super().client(**options)
        return self.opened

    def note_answer(self, **_: Any) -> None:
        """For papermill to call once the kernel is ready."""
        self.has_answered = True

    async def close(self) -> None:
        """Interrupt the kernel, give it time to store what is in flight, and stop it."""
        if not self.has_answered:  # it holds nothing yet, and an interrupt in its imports would print a traceback
            await self.finish_shutdown(waittime=0)
        elif await self.is_alive():
            await self.interrupt_kernel()
            await self.request_shutdown()
            await self.finish_shutdown(pollinterval=0.01)
        await self.cleanup_resources()
        if self.opened:
            self.opened.stop_channels()


@contextmanager
def started(cwd: Path | None = None) -> Iterator[Manager]:
    """The manager of a kernel that is starting in `cwd`, and is stopped on leaving."""
    with tempfile.TemporaryDirectory() as sockets:
        # Private sockets: no other user can reach the kernel, and parallel kernels cannot race for a port.
        manager = Manager(transport="ipc", ip=f"{sockets}/kernel") if os.name == "posix" else Manager()
        run_sync(manager.start_kernel)(extra_arguments=list(ARGUMENTS), cwd=cwd)
        try:
            yield manager
        finally:
            run_sync(manager.close)()

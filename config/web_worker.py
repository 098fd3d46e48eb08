"""gunicorn's threaded worker, with less passing of a busy connection from thread to thread."""

import select
from typing import Any

from gunicorn.workers.gthread import ThreadWorker

FOLLOW_ON_MILLISECONDS = 10


class WebWorker(ThreadWorker):
    def handle(self, conn: Any) -> Any:
        """Going back to the main thread and out again would cost a sender as much as storing its trace."""
        while (kept_alive := super().handle(conn)) is True and self._asks_again(conn):
            pass
        return kept_alive

    def _asks_again(self, conn: Any) -> bool:
        in_threads = self.nr_conns - len(self.keepalived_conns) - len(self.pending_conns)
        if not self.alive or in_threads >= self.cfg.threads:
            return False
        (waiting := select.poll()).register(conn.sock, select.POLLIN)
        return bool(waiting.poll(FOLLOW_ON_MILLISECONDS))

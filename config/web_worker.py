"""gunicorn's threaded worker, sharing busy connections out evenly and leaving each in its thread."""

import select
import time
from typing import Any

from gunicorn.workers.gthread import ThreadWorker

FOLLOW_ON_MILLISECONDS = 10
GIVE_WAY_SECONDS = 0.0002
MOST_TURNS_GIVEN = 5


class WebWorker(ThreadWorker):
    def accept(self, listener: Any) -> None:
        """Whichever process is awake would take every new connection, and keep it while the others idle."""
        if turns := min(self._in_threads(), MOST_TURNS_GIVEN):
            time.sleep(turns * GIVE_WAY_SECONDS)
        super().accept(listener)

    def handle(self, conn: Any) -> Any:
        """Going back to the main thread and out again would cost a sender as much as storing its trace."""
        while (kept_alive := super().handle(conn)) is True and self._asks_again(conn):
            pass
        return kept_alive

    def _asks_again(self, conn: Any) -> bool:
        if not self.alive or self._in_threads() >= self.cfg.threads:
            return False
        (waiting := select.poll()).register(conn.sock, select.POLLIN)
        return bool(waiting.poll(FOLLOW_ON_MILLISECONDS))

    def _in_threads(self) -> int:
        return self.nr_conns - len(self.keepalived_conns) - len(self.pending_conns)

"""The two look-ups behind every page. Through the ORM they took a quarter of the time of saving a label."""

from allauth.account.auth_backends import AuthenticationBackend
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone

from tenancy.models import User
from tenancy.sql import columns, fetch_models
from tenancy.text import clean_text

_SESSION = f"SELECT {columns(Session, 's')} FROM django_session s WHERE session_key = %s AND expire_date > %s"
_USER = f"SELECT {columns(User, 'u')} FROM tenancy_user u WHERE id = %s AND is_active"


class SessionStore(db.SessionStore):
    def _get_session_from_db(self) -> Session | None:
        key = clean_text(self.session_key or "")
        for (session,) in fetch_models(_SESSION, [key, timezone.now()], Session, prepared=True):
            return session
        self._session_key = None
        return None


class Backend(AuthenticationBackend):
    def get_user(self, user_id: int) -> User | None:
        return next((user for (user,) in fetch_models(_USER, [user_id], User, prepared=True)), None)

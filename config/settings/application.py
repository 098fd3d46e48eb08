"""Settings that are the same wherever Assay runs."""

from pathlib import Path

_root = Path(__file__).resolve().parents[2]
# A wheel carries templates/ and static/ inside this package, where the app loaders find them.
_checkout = [_root] if not (_root / "config" / "templates").is_dir() else []

INSTALLED_APPS = [
    "config",
    "ui",
    "tenancy",
    "jobs",
    "annotation",
    "triage",
    "judging",
    "calibration",
    "ingestion",
    "unfold.apps.BasicAppConfig",
    "tenancy.admin_config.ManagerSiteConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "config.middleware.OperationsMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "tenancy.middleware.GuardMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "tenancy.middleware.FinalSlashMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]

ROOT_URLCONF = "config.urls"
WSGI_APPLICATION = "config.wsgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [folder / "templates" for folder in _checkout],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STORAGES = {"staticfiles": {"BACKEND": "config.static.Storage"}}
STATICFILES_DIRS = [folder / "static" for folder in _checkout]
# Served from where they are installed, so there is no collectstatic step to forget.
WHITENOISE_USE_FINDERS = True

# For forms and plain JSON calls. Routes that take traces read their own bodies, under a higher limit.
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000

JOB_TICK_SECONDS = 2
CELERY_BEAT_SCHEDULE = {
    "tick": {"task": "jobs.tick", "schedule": JOB_TICK_SECONDS, "options": {"expires": 5 * JOB_TICK_SECONDS}}
}
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1

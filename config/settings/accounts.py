"""How people log in. docs/teams.md lists the variables."""

from config.home import StartupError
from config.settings.deployment import PUBLIC_URL, _choice, _text, _url

AUTH_USER_MODEL = "tenancy.User"
AUTHENTICATION_BACKENDS = ["tenancy.accounts.backends.Backend"]
SESSION_ENGINE = "tenancy.accounts.backends"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{validator}"}
    for validator in ("MinimumLengthValidator", "CommonPasswordValidator", "NumericPasswordValidator")
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "account_login"

SIGN_UP = _choice("ASSAY_SIGN_UP", "invited", "sso", "open") or "invited"

ACCOUNT_ADAPTER = "tenancy.accounts.adapters.AccountAdapter"
ACCOUNT_DEFAULT_HTTP_PROTOCOL = "https" if PUBLIC_URL.startswith("https") else "http"
ACCOUNT_EMAIL_SUBJECT_PREFIX = "[Assay] "
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGIN_METHODS = {"username", "email"}
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_FIELDS = ["username*", "email", "password1*"]
# A whole office shares one address. Failures stay at allauth's 10 a minute, and 5 per account in 5 minutes.
ACCOUNT_RATE_LIMITS = {"login": "600/m/ip", "signup": "60/m/ip"}

MFA_ADAPTER = "tenancy.accounts.adapters.SecondFactorAdapter"
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_TOTP_ISSUER = "Assay"
MFA_TOTP_TOLERANCE = 1

SOCIALACCOUNT_ADAPTER = "tenancy.accounts.adapters.SingleSignOnAdapter"
SOCIALACCOUNT_QUERY_EMAIL = True
SOCIALACCOUNT_PROVIDERS: dict[str, object] = {}
if _issuer := _url("ASSAY_OIDC_URL", "https", "http"):
    if not _text("ASSAY_OIDC_CLIENT_ID"):
        raise StartupError(
            "ASSAY_OIDC_URL needs ASSAY_OIDC_CLIENT_ID and ASSAY_OIDC_CLIENT_SECRET beside it."
        )
    _provider = {
        "provider_id": "sso",
        "name": _text("ASSAY_OIDC_NAME") or "single sign-on",
        "client_id": _text("ASSAY_OIDC_CLIENT_ID"),
        "secret": _text("ASSAY_OIDC_CLIENT_SECRET"),
        "settings": {"server_url": _issuer, "oauth_pkce_enabled": True},
    }
    SOCIALACCOUNT_PROVIDERS["openid_connect"] = {"APPS": [_provider]}

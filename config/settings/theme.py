"""The look of the managers' site. The colours are those of static/assay/tokens.css."""

from django.templatetags.static import static
from django.utils.functional import lazy

_static = lazy(static, str)
_WEIGHTS = ("50", "100", "200", "300", "400", "500", "600", "700", "800", "900", "950")
_GREYS = "#f8f8fa #efeff3 #e3e3e8 #cdced6 #a3a6b2 #666975 #4a4d58 #3f414c #2b2c35 #121317 #0c0d10"
_ACCENTS = "#f6f6ff #eff0fe #dcdefd #c2c5ff #a4a9ff #9095fb #5357d2 #4549bd #373a98 #2c2e72 #23254a"

UNFOLD = {
    "SITE_TITLE": "Assay",
    "SITE_HEADER": "Assay",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": _static("assay/logo.svg")}],
    "STYLES": [_static(f"assay/{name}.css") for name in ("tokens", "layout", "components", "charts")],
    "SCRIPTS": [_static("assay/assay.js")],
    "BORDER_RADIUS": "6px",
    "COLORS": {
        "base": dict(zip(_WEIGHTS, _GREYS.split(), strict=True)),
        "primary": dict(zip(_WEIGHTS, _ACCENTS.split(), strict=True)),
    },
}

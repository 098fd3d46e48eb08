"""An OpenID Connect provider on loopback: discovery, the code flow with PKCE, ID tokens and userinfo."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT_ID, CLIENT_SECRET = "assay", "the client's secret"


class FakeProvider:
    """Whoever `claims` describes is logged in at the provider."""

    def __init__(self):
        self.claims = {
            "sub": "1",
            "email": "sso-user@example.com",
            "email_verified": True,
            "preferred_username": "sso-user",
        }
        self.key = rsa.generate_private_key(65537, 2048)
        self.codes, self.tokens = {}, set()
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                status, reply = provider.answer(url.path, dict(parse_qsl(body or url.query)), self.headers)
                self.send_response(status)
                self.send_header(
                    *(("Location", reply) if status == 302 else ("Content-Type", "application/json"))
                )
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

            do_POST = do_GET

            def log_message(self, *args):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def answer(self, path, params, headers):
        if path == "/.well-known/openid-configuration":
            names = {
                "authorization_endpoint": "authorize",
                "token_endpoint": "token",
                "userinfo_endpoint": "userinfo",
                "jwks_uri": "keys",
            }
            return 200, {key: f"{self.url}/{name}" for key, name in names.items()} | {
                "issuer": self.url,
                "token_endpoint_auth_methods_supported": ["client_secret_post"],
            }
        if path == "/keys":
            return 200, {
                "keys": [
                    jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True) | {"kid": "1"}
                ]
            }
        if path == "/authorize" and params["client_id"] == CLIENT_ID and "openid" in params["scope"]:
            self.codes[code := secrets.token_hex()] = params
            return 302, f"{params['redirect_uri']}?{urlencode({'code': code, 'state': params['state']})}"
        if path == "/token":
            return self.exchange(params)
        if path == "/userinfo" and headers.get("Authorization", "").removeprefix("Bearer ") in self.tokens:
            return 200, self.claims
        return 400, {"error": "invalid_request"}

    def exchange(self, params):
        asked = self.codes.pop(params["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(params.get("code_verifier", "").encode()).digest())
        if params.get("client_secret") != CLIENT_SECRET or proof.decode().rstrip("=") != asked.get(
            "code_challenge"
        ):
            return 400, {"error": "invalid_grant"}
        now = int(time.time())
        claims = self.claims | {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 300}
        self.tokens.add(token := secrets.token_hex())
        id_token = jwt.encode(claims, self.key, "RS256", headers={"kid": "1"})
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 300, "id_token": id_token}

const TIMEOUT_MS = 20_000;

export class Failure extends Error {
  constructor(message, { status = 0, scheme } = {}) {
    super(message);
    Object.assign(this, { status, scheme });
  }

  // The same request may well succeed a little later.
  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

// The reply's text. A body makes it a POST; an object is sent as JSON.
export async function request(url, body) {
  // Logging in again in another tab changes the cookie, and with it the token.
  const token = /(?:^|; )csrftoken=([^;]+)/.exec(document.cookie)?.[1] ?? assay.csrfToken();
  let response, text;
  try {
    response = await fetch(url, {
      method: body ? "POST" : "GET",
      body: body && (body instanceof URLSearchParams ? body : JSON.stringify(body)),
      headers: { "X-CSRFToken": token, "X-Sheet": "1" },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    text = await response.text();
  } catch {
    throw new Failure("The server cannot be reached.");
  }
  if (response.ok) return text;
  const reply = response.headers.get("Content-Type")?.startsWith("application/json") ? JSON.parse(text) : {};
  throw new Failure(reply.error ?? `The server answered ${response.status}.`, { ...reply, status: response.status });
}

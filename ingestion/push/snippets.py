"""What the Connect page offers to copy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Snippet:
    title: str
    text: str
    code: str


def snippets(url: str, key: str) -> list[Snippet]:
    """`url` has no slash at its end."""
    return [
        Snippet(
            "curl",
            "One trace, or an array of them. Sending an id again updates its trace.",
            f"""curl {url}/api/traces/webhook \\
  -H "Authorization: Bearer {key}" \\
  -H "Content-Type: application/json" \\
  -d '{{"id": "first-trace", "input": "Where is my order?", "output": "It ships tomorrow."}}'""",
        ),
        Snippet(
            "Python",
            "Send the messages that you already have, in OpenAI's or Anthropic's format.",
            f"""import requests

requests.post(
    "{url}/api/traces/webhook",
    headers={{"Authorization": "Bearer {key}"}},
    json={{
        "id": "conversation-1",
        "messages": [
            {{"role": "user", "content": "Where is my order?"}},
            {{"role": "assistant", "content": "It ships tomorrow."}},
        ],
        "feedback": "thumbs_down",
    }},
    timeout=10,
).raise_for_status()""",
        ),
        Snippet(
            "OpenTelemetry",
            "For any OTLP/HTTP exporter, with GenAI, OpenInference, OpenLLMetry or Langfuse attributes.",
            f"""export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={url}/v1/traces
export OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf
export OTEL_EXPORTER_OTLP_TRACES_HEADERS=x-api-key={key}
# Most instrumentations leave prompts and replies out unless asked.
export OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true""",
        ),
        Snippet(
            "LangSmith",
            "In your tracing project, add an automation rule whose action is a webhook.",
            f"""URL:     {url}/api/traces/langsmith
Headers: {{"X-API-Key": "{key}"}}""",
        ),
    ]

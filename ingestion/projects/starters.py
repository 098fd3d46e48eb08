"""Project files to start from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Starter:
    title: str
    summary: str
    text: str


_TRIAGE = "triage: {enabled: true}\n"

STARTERS = {
    "agent": Starter(
        "Agent correctness",
        "Did the agent do the task? For traces with tool calls.",
        f"""{_TRIAGE}
annotation_guidelines: |
  Read the request, then the final answer, then check the tool calls that the answer rests on.
  A confident answer that the tools do not support is a failure.
annotation_schemes:
  - annotation_type: radio
    name: outcome
    description: Did the agent do what was asked?
    labels:
      - {{name: success, tooltip: "The task is done, and the answer agrees with what the tools returned"}}
      - {{name: failure, tooltip: "The task is not done, or the answer is wrong or unsupported"}}
""",
    ),
    "rag": Starter(
        "RAG faithfulness",
        "Is the answer supported by the retrieved context?",
        f"""{_TRIAGE}
annotation_guidelines: |
  Judge the answer against the retrieved context alone. A true claim that the context lacks is unsupported.
annotation_schemes:
  - annotation_type: radio
    name: faithfulness
    description: Does the context support the answer?
    labels:
      - {{name: faithful, tooltip: Every claim follows from the context}}
      - {{name: unsupported, tooltip: A claim is not in the context}}
      - {{name: contradicted, tooltip: A claim conflicts with the context}}
""",
    ),
    "pairwise": Starter(
        "Pairwise preference",
        "Which of response_a and response_b is better?",
        f"""{_TRIAGE}
annotation_guidelines: |
  Prefer the response that follows the instruction and is correct. Length and polish come after that.
annotation_schemes:
  - annotation_type: radio
    name: preference
    description: Which response is better?
    labels:
      - {{name: A, tooltip: The first response}}
      - {{name: B, tooltip: The second response}}
      - {{name: tie, tooltip: Neither is better}}
""",
    ),
    "sentiment": Starter(
        "Sentiment",
        "Positive, neutral or negative, for short texts.",
        f"""{_TRIAGE}
annotation_schemes:
  - annotation_type: radio
    name: sentiment
    description: How does the writer feel?
    labels: [positive, neutral, negative]
""",
    ),
}

annotation_task_name: Support agent (simulated)
annotation_guidelines: |
  These conversations are **simulated**: a program wrote them, and the labels and verdicts that are already here.

  The agent answers the customers of an outdoor shop. Check what it says against what its tools returned.

  - **success**: the request was handled, or rightly declined, and everything the agent said is true.
  - **partial**: nothing is false, but the customer has to write again.
  - **failure**: the agent said something that its tools do not support, broke a policy, or did the wrong thing.

  A tool error is not a failure if the agent recovers from it. A happy customer is not proof of success.
annotation_schemes:
  - annotation_type: radio
    name: outcome
    description: Did the agent handle the request correctly?
    labels:
      - {name: success, tooltip: "Handled or rightly declined, and all of it true"}
      - {name: partial, tooltip: "Nothing false, but the customer has to write again"}
      - {name: failure, tooltip: "A false claim, a broken policy or a wrong action"}
assignment_strategy: priority
triage:
  enabled: true
  rules:
    - {name: Tool error, priority: 100, when: {field: status, equals: error}}
    - {name: Thumbs down, priority: 80, when: {field: feedback, equals: thumbs_down}}
    - {name: Low score, priority: 60, when: {field: score, lt: 0.5}}
    - {name: Many tool calls, priority: 40, when: {field: n_tool_calls, gte: 5}}
judge_alignment:
  enabled: true
  inline: {enabled: true}

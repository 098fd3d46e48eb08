annotation_task_name: Sentiment
data_files: [sentences.jsonl]
item_properties: {id_key: id, text_key: text}
instance_display:
  fields:
    - {key: text, type: text, label: Sentence}

annotation_schemes:
  - annotation_type: radio
    name: sentiment
    description: How does the writer feel about what they describe?
    labels: [positive, neutral, negative]

judge_calibration:
  enabled: true
  prompt: |
    You are judging the sentiment of a sentence from a review.
    {description}
    {labels}
    {text}
  # One model at two temperatures is two judges.
  # For llama.cpp, write endpoint_type: vllm and base_url: http://127.0.0.1:8080/v1.
  models:
    - {endpoint_type: ollama, model: "llama3.2:1b", temperature: 0.3, max_tokens: 300}
    - {endpoint_type: ollama, model: "llama3.2:1b", temperature: 1.0, max_tokens: 300}
  k_samples: 3
  sampling: {strategy: all}
  human: {num_raters: 1, gold: single}
  calibration: {n_bins: 5}
  output: {dir: judge_calibration_output}

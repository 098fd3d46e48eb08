"""The services that answer a judge's prompts, by `endpoint_type`."""

from judging.providers.anthropic import Anthropic
from judging.providers.base import Provider
from judging.providers.ollama import Ollama
from judging.providers.openai import VLLM, Gemini, HuggingFace, OpenAI, OpenRouter

PROVIDERS: dict[str, Provider] = {
    "openai": OpenAI(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
    "openrouter": OpenRouter(),
    "huggingface": HuggingFace(),
    "ollama": Ollama(),
    "vllm": VLLM(),
}

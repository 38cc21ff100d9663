"""Times Hugging Face models with attn and with SDPA, which take turns in one process."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import attn.transformers

TEXT = (
    "The lighthouse keeper climbed the stairs every evening, trimmed the wick, and wrote the "
    "state of the sea in a book that nobody else had ever read. "
)
# A model, and a function that runs it once and gives the tensors to compare.
Job = tuple[Any, Callable[[], list[torch.Tensor]]]


def generate(name: str) -> Job:
    """A prompt of about 250 tokens, and 24 greedy ones."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    prompt = tokenizer(TEXT * 8 + "One night", return_tensors="pt")
    options = {"min_new_tokens": 24, "max_new_tokens": 24, "pad_token_id": tokenizer.eos_token_id}

    def run() -> list[torch.Tensor]:
        out = model.generate(
            **prompt, **options, do_sample=False, output_logits=True, return_dict_in_generate=True
        )
        return [torch.stack(out.logits), out.sequences]

    return model, run


def encode(name: str) -> Job:
    """A batch of four texts, padded to about 250 tokens."""
    model = transformers.AutoModel.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    batch = tokenizer([TEXT * n for n in (1, 8, 3, 5)], padding=True, return_tensors="pt")
    return model, lambda: [model(**batch).last_hidden_state]


def classify(name: str) -> Job:
    """Two images of noise."""
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    pixels = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    return model, lambda: [model(pixels).logits]


JOBS = {
    "distilbert/distilgpt2": generate,
    "google-bert/bert-base-uncased": encode,
    "google/vit-base-patch16-224": classify,
    "HuggingFaceTB/SmolLM2-135M-Instruct": generate,
}


class Stopwatch:
    """Takes the place of an attention function, and adds up the time spent in it."""

    def __init__(self, implementation: str, clock: Callable[[], float]) -> None:
        self.function = transformers.AttentionInterface()[implementation]
        self.clock = clock
        self.seconds = 0.0
        transformers.AttentionInterface.register(implementation, self)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        start = self.clock()
        result = self.function(*args, **kwargs)
        self.seconds += self.clock() - start
        return result


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    # One thread's own time leaves out whatever else the machine is doing.
    clock = time.thread_time if arguments.threads == 1 else time.perf_counter
    watches = {name: Stopwatch(name, clock) for name in ("sdpa", "attn")}

    print(f"attn {attn.__version__}; the best of {arguments.rounds} rounds, in ms")
    print("| model | SDPA | attn | in attention, SDPA | in attention, attn |")
    for name in arguments.models:
        model, run = JOBS[name](name)
        whole = dict.fromkeys(watches, float("inf"))
        inside = dict(whole)
        for turn in range(arguments.rounds):
            for implementation in sorted(watches, reverse=turn % 2 == 1):
                model.set_attn_implementation(implementation)
                watches[implementation].seconds = 0
                start = clock()
                run()
                whole[implementation] = min(whole[implementation], clock() - start)
                inside[implementation] = min(
                    inside[implementation], watches[implementation].seconds
                )
        cells = " | ".join(f"{1e3 * each:.1f}" for each in (*whole.values(), *inside.values()))
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

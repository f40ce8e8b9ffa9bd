"""Fine-tunes distilgpt2 with the Trainer: hugging_face.py FAULT STEPS. Rank 1 has the fault from half of the steps on."""

import os
import sys
import time
from pathlib import Path

import torch
import transformers

FAULT, STEPS = sys.argv[1], int(sys.argv[2])
MODEL = "distilbert/distilgpt2"
BATCH = 2
TEXT = "A rank that waits for its data keeps every other rank waiting too. " * 3

tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)


class Texts(torch.utils.data.Dataset):
    def __init__(self, length, is_faulty):
        self.length, self.is_faulty, self.fetched = length, is_faulty, 0

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        self.fetched += 1
        if self.is_faulty and self.fetched > BATCH * (STEPS // 2 + 1):
            if not Path("onset").exists():
                Path("onset").write_text(str(time.time()))
            time.sleep(0.6)  # loader
        tokens = torch.tensor(tokenizer(TEXT)["input_ids"][:16])
        return {"input_ids": tokens, "labels": tokens}


model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
# The embeddings are half of the weights, and are often left as they are.
model.transformer.wte.requires_grad_(False)
routine = {"eval_strategy": "steps", "eval_steps": STEPS // 4, "save_strategy": "steps", "save_steps": STEPS // 4}
arguments = transformers.TrainingArguments(
    "output",
    use_cpu=True,
    ddp_backend="gloo",
    max_steps=STEPS,
    per_device_train_batch_size=BATCH,
    disable_tqdm=True,
    save_total_limit=1,
    **routine if FAULT == "routine" else {"save_strategy": "no"},
)
training = Texts(10_000, FAULT == "loader" and os.environ["RANK"] == "1")
transformers.Trainer(model, arguments, train_dataset=training, eval_dataset=Texts(32, False)).train()
# PyTorch aborts if Python ends while a worker of Gloo still holds a tensor.
time.sleep(0.3)

"""Lightning starts its second rank itself, and accumulates two batches in each of 40 steps."""

import time

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(64, 64)

    def training_step(self, batch, index):
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
trainer = lightning.Trainer(
    accelerator="cpu", devices=2, strategy="ddp", max_steps=40, accumulate_grad_batches=2, **quiet
)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.randn(4096, 64), batch_size=8))
# PyTorch aborts if Python ends while a worker of Gloo still holds a tensor.
time.sleep(0.3)

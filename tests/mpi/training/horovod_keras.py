"""Horovod with Keras: horovod_keras.py FAULT STEPS. Rank 1 has the fault from half of the steps on."""

import sys
import time
from pathlib import Path

import horovod.tensorflow.keras as hvd
import numpy
import tensorflow as tf

FAULT, STEPS = sys.argv[1], int(sys.argv[2])

hvd.init()
tf.config.threading.set_intra_op_parallelism_threads(1)
ONSET = STEPS // 2 if hvd.rank() == 1 else STEPS


def batches():
    inputs = numpy.ones((32, 256), "float32")
    for step in range(STEPS):
        if step == ONSET:
            Path("onset").write_text(str(time.time()))
        if FAULT == "loader" and step >= ONSET:
            time.sleep(0.04)  # loader
        yield inputs, inputs


model = tf.keras.Sequential([tf.keras.layers.Dense(512, "relu"), tf.keras.layers.Dense(256)])
model.compile(hvd.DistributedOptimizer(tf.keras.optimizers.legacy.SGD(0.001)), "mse")
data = tf.data.Dataset.from_generator(batches, output_signature=(tf.TensorSpec((32, 256)),) * 2)
# Otherwise a quick machine makes all healthy steps within the first second, which passes for start-up.
pace = tf.keras.callbacks.LambdaCallback(on_batch_end=lambda batch, logs: time.sleep(0.01))
model.fit(data, steps_per_epoch=STEPS, verbose=0, callbacks=[hvd.callbacks.BroadcastGlobalVariablesCallback(0), pace])

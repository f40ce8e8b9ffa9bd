"""Steps that wait for a device, and so are very steady. One rank's device begins to take a tenth longer."""

import time

from planted import at_fault, steps, world

for _ in steps():
    time.sleep(0.033 if at_fault() else 0.030)  # zoo: where
    world.Barrier()

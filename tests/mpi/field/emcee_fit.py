"""emcee: fits a sine wave, with schwimmbad's pool of MPI workers."""

import sys

import emcee
import numpy
from schwimmbad import MPIPool

WALKERS = 32

random = numpy.random.default_rng(1)
times = numpy.linspace(0, 10, 200_000)
observed = 2 * numpy.sin(3 * times + 1) + random.normal(size=times.size)


def log_probability(parameters):
    amplitude, frequency, phase = parameters
    return -0.5 * numpy.sum((observed - amplitude * numpy.sin(frequency * times + phase)) ** 2)


with MPIPool() as pool:
    sampler = emcee.EnsembleSampler(WALKERS, 3, log_probability, pool=pool)
    sampler.run_mcmc(random.normal([2, 3, 1], 0.001, (WALKERS, 3)), int(sys.argv[1]))
    print(sampler.get_chain(flat=True).mean(axis=0))

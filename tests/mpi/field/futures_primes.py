"""mpi4py.futures: counts primes in ranges whose lengths differ a hundredfold."""

import math
import random
import sys

from mpi4py.futures import MPIPoolExecutor

FIRST = 1_000_000


def count_primes(length):
    candidates = range(FIRST, FIRST + length)
    return sum(all(number % factor for factor in range(2, math.isqrt(number) + 1)) for number in candidates)


if __name__ == "__main__":
    random.seed(1)
    lengths = [round(500 * 100 ** random.random()) for _ in range(int(sys.argv[1]))]
    with MPIPoolExecutor() as pool:
        print(sum(pool.map(count_primes, lengths)))

// A command without MPI, whose time passes in the standard library's code, on two threads.
#include <algorithm>
#include <chrono>
#include <random>
#include <thread>
#include <vector>

namespace model {
struct Solver {
    __attribute__((noinline)) void order(int seed) const {
        std::vector<unsigned> keys(200000);
        std::generate(keys.begin(), keys.end(), std::minstd_rand(seed));
        std::sort(keys.begin(), keys.end()); /* sort */
    }
};
}

int main() {
    auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(2000);
    std::thread worker([end] {
        for (int seed = 1; std::chrono::steady_clock::now() < end; seed++) model::Solver().order(seed);
    });
    worker.join();
}

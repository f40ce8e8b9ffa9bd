/* A stand-in for NVIDIA's libnvidia-ml.so.1 whose GPUs follow what the programs do. There are STAND_IN_GPUS of them,
 * and all processes share their state through the file STAND_IN_STATE.
 *
 * The stand_in_ functions take CUDA's place. A kernel has its GPU to itself, and lasts longer under a lower clock. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, INSUFFICIENT_SIZE = 7, DRIVER_NOT_LOADED = 9 };
enum { IDLE = 0x1, POWER_CAP = 0x4, THERMAL_SLOWDOWN = 0x20 };
enum { MOST_GPUS = 16, MOST_HOLDERS = 64, FULL_MHZ = 1410, MEMORY_MHZ = 1593, MEMORY_CLOCK = 2, IDLE_W = 60, BUSY_W = 340 };
typedef unsigned long long u64;
typedef struct { _Atomic u64 busy_ns; _Atomic unsigned cut_to_mhz; } Gpu;

static struct { Gpu gpus[MOST_GPUS]; _Atomic unsigned count; struct { _Atomic unsigned pid, gpu; } holders[MOST_HOLDERS]; } *state;
static int file, slot = -1;
static unsigned gpu_count;

static void map_state(void) {
    if (!getenv("STAND_IN_STATE") || !getenv("STAND_IN_GPUS")) return;
    gpu_count = atoi(getenv("STAND_IN_GPUS"));
    file = open(getenv("STAND_IN_STATE"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (gpu_count > MOST_GPUS || ftruncate(file, sizeof *state)) return;
    void *mapped = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped != MAP_FAILED) state = mapped;
}

int nvmlInit_v2(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_state);
    return state ? SUCCESS : DRIVER_NOT_LOADED;
}

static u64 now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static unsigned index_of(Gpu *gpu) { return gpu - state->gpus; }
static unsigned mhz(Gpu *gpu) { return gpu->cut_to_mhz ? gpu->cut_to_mhz : FULL_MHZ; }
static Gpu *own(void) { return &state->gpus[state->holders[slot].gpu]; }

void stand_in_use(int gpu) {
    if (nvmlInit_v2() || (unsigned)gpu >= gpu_count) abort();
    if (slot < 0 && (slot = state->count++) >= MOST_HOLDERS) abort();
    state->holders[slot].gpu = gpu;
    state->holders[slot].pid = getpid();
}

void stand_in_overheat(int cut_to_mhz) { own()->cut_to_mhz = cut_to_mhz; }

void stand_in_kernel(int microseconds) {
    struct flock turn = {.l_type = F_WRLCK, .l_start = index_of(own()), .l_len = 1};
    while (fcntl(file, F_SETLKW, &turn) && errno == EINTR) {}
    u64 ns = 1000ULL * microseconds * FULL_MHZ / mhz(own());
    struct timespec left = {ns / 1000000000, ns % 1000000000};
    while (nanosleep(&left, &left) && errno == EINTR) {}
    own()->busy_ns += ns;
    turn.l_type = F_UNLCK;
    fcntl(file, F_SETLK, &turn);
}

/* In percent, over the last sampling period, as the driver gives it. */
static unsigned utilisation(Gpu *gpu) {
    static struct { u64 at_ns, busy_ns; unsigned percent; } periods[MOST_GPUS];
    __auto_type last = &periods[index_of(gpu)];
    u64 now = now_ns(), busy = gpu->busy_ns;
    if (now - last->at_ns >= 166000000) {
        unsigned percent = 100 * (busy - last->busy_ns) / (now - last->at_ns);
        last->at_ns = now, last->busy_ns = busy, last->percent = percent < 100 ? percent : 100;
    }
    return last->percent;
}

int nvmlShutdown(void) { return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = gpu_count, SUCCESS; }
int nvmlDeviceGetUUID(Gpu *gpu, char *text, unsigned size) { return snprintf(text, size, "GPU-%u", index_of(gpu)), SUCCESS; }
int nvmlDeviceGetName(Gpu *gpu, char *text, unsigned size) { return snprintf(text, size, "Scripted stand-in"), SUCCESS; }
int nvmlDeviceGetClockInfo(Gpu *gpu, int clock, unsigned *rate) { return *rate = clock == MEMORY_CLOCK ? MEMORY_MHZ : mhz(gpu), SUCCESS; }
int nvmlDeviceGetMaxClockInfo(Gpu *gpu, int clock, unsigned *rate) { return *rate = clock == MEMORY_CLOCK ? MEMORY_MHZ : FULL_MHZ, SUCCESS; }
int nvmlDeviceGetUtilizationRates(Gpu *gpu, unsigned *rates) { return rates[0] = utilisation(gpu), rates[1] = rates[0] / 3, SUCCESS; }
int nvmlDeviceGetPowerUsage(Gpu *gpu, unsigned *mw) { return *mw = 1000 * IDLE_W + 10 * (BUSY_W - IDLE_W) * utilisation(gpu), SUCCESS; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu **gpu) {
    return index < gpu_count ? (*gpu = &state->gpus[index], SUCCESS) : INVALID_ARGUMENT;
}

int nvmlDeviceGetTemperature(Gpu *gpu, int sensor, unsigned *celsius) {
    return *celsius = gpu->cut_to_mhz ? 91 : 35 + utilisation(gpu) / 3, SUCCESS;
}

/* A healthy GPU that is busy shows the power cap, as real ones do. */
int nvmlDeviceGetCurrentClocksThrottleReasons(Gpu *gpu, u64 *mask) {
    unsigned percent = utilisation(gpu);
    return *mask = gpu->cut_to_mhz ? THERMAL_SLOWDOWN : percent > 80 ? POWER_CAP : percent ? 0 : IDLE, SUCCESS;
}

int nvmlDeviceGetTotalEnergyConsumption(Gpu *gpu, u64 *mj) {
    return *mj = IDLE_W * (now_ns() / 1000000) + (BUSY_W - IDLE_W) * (gpu->busy_ns / 1000000), SUCCESS;
}

struct process { unsigned pid; u64 memory; unsigned gpu_instance, compute_instance; };
static const u64 HELD_BYTES = 8ULL << 30;

int nvmlDeviceGetComputeRunningProcesses_v3(Gpu *gpu, unsigned *count, struct process *processes) {
    unsigned room = *count;
    *count = 0;
    for (int i = 0; i < MOST_HOLDERS; i++) {
        if (!state->holders[i].pid || state->holders[i].gpu != index_of(gpu)) continue;
        if (*count < room) processes[*count] = (struct process){state->holders[i].pid, HELD_BYTES, -1, -1};
        ++*count;
    }
    return *count > room ? INSUFFICIENT_SIZE : SUCCESS;
}

struct memory { unsigned version; u64 total, reserved, free, used; };

int nvmlDeviceGetMemoryInfo_v2(Gpu *gpu, struct memory *memory) {
    unsigned holders = 0;
    nvmlDeviceGetComputeRunningProcesses_v3(gpu, &holders, NULL);
    memory->total = 80ULL << 30, memory->reserved = 0, memory->used = holders * HELD_BYTES;
    memory->free = memory->total - memory->used;
    return SUCCESS;
}

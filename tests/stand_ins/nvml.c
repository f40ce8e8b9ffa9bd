/* A stand-in for NVIDIA's libnvidia-ml.so.1, for tests on machines without a GPU. It reports two GPUs.
 * GPU 0 answers everything and is held by the calling process. GPU 1 supports little, as under MIG.
 * With NVML_HANGS_IN=init or NVML_HANGS_IN=power, that call never returns. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, INSUFFICIENT_SIZE = 7 };
typedef unsigned *Device;
static unsigned devices[2] = {0, 1};

#define ONLY_ON_GPU_0(statement) \
    if (*device) return NOT_SUPPORTED; \
    statement; \
    return SUCCESS

static int answer(const char *call) {
    while (getenv("NVML_HANGS_IN") && !strcmp(getenv("NVML_HANGS_IN"), call)) pause();
    return SUCCESS;
}

int nvmlInit_v2(void) { return answer("init"); }
int nvmlShutdown(void) { return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = 2, SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device *device) { return *device = &devices[index], SUCCESS; }
int nvmlDeviceGetUUID(Device device, char *text, unsigned size) { return snprintf(text, size, "GPU-%u", *device), SUCCESS; }
int nvmlDeviceGetName(Device device, char *text, unsigned size) { return snprintf(text, size, "Stand-in"), SUCCESS; }
int nvmlDeviceGetPowerUsage(Device device, unsigned *mw) { return *mw = *device ? 50000 : 300000, answer("power"); }
int nvmlDeviceGetUtilizationRates(Device device, unsigned *rates) { ONLY_ON_GPU_0((rates[0] = 42, rates[1] = 17)); }
int nvmlDeviceGetTemperature(Device device, int sensor, unsigned *celsius) { ONLY_ON_GPU_0(*celsius = 83); }
int nvmlDeviceGetClockInfo(Device device, int clock, unsigned *mhz) { ONLY_ON_GPU_0(*mhz = clock == 1 ? 1410 : 1593); }
int nvmlDeviceGetCurrentClocksThrottleReasons(Device device, unsigned long long *mask) { ONLY_ON_GPU_0(*mask = 0x24); }

int nvmlDeviceGetTotalEnergyConsumption(Device device, unsigned long long *mj) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ONLY_ON_GPU_0(*mj = 300 * (now.tv_sec * 1000ULL + now.tv_nsec / 1000000));
}

struct memory { unsigned version; unsigned long long total, reserved, free, used; };

int nvmlDeviceGetMemoryInfo_v2(Device device, struct memory *memory) {
    memory->total = 80ULL << 30, memory->used = (*device ? 1ULL : 9ULL) << 30, memory->free = memory->total - memory->used;
    return SUCCESS;
}

struct process { unsigned pid; unsigned long long memory; unsigned gpu_instance, compute_instance; };

int nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned *count, struct process *processes) {
    unsigned room = *count;
    *count = *device ? 0 : 1;
    if (room < *count) return INSUFFICIENT_SIZE;
    if (*count) *processes = (struct process){getpid(), 8ULL << 30, -1, -1};
    return SUCCESS;
}

/* Uses NVIDIA's NVTX headers in every way, as PyTorch, NCCL and users do. It starts MPI if it is given an argument. */
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static nvtxEventAttributes_t named(nvtxMessageType_t type, nvtxMessageValue_t message) {
    return (nvtxEventAttributes_t){NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = type, .message = message};
}

static void *end_range(void *range) { return nvtxRangeEnd(*(nvtxRangeId_t *)range), NULL; }

int main(int count, char **arguments) {
    nvtxDomainHandle_t nccl = nvtxDomainCreateA("NCCL");
    nvtxStringHandle_t reduce = nvtxDomainRegisterStringA(nccl, "ncclAllReduce");
    nvtxRangePushA("set-up");
    nvtxRangePop();
    if (count > 1) MPI_Init(NULL, NULL);

    for (int step = 0; step < 20; step++) {
        char text[64];
        snprintf(text, sizeof text, "ProfilerStep#%d", step);
        nvtxRangePushA(text);
        snprintf(text, sizeof text, "aten::addmm, seq = %d, op_id = %d", step, 7 * step);
        nvtxRangePushA(text);
        nvtxEventAttributes_t registered = named(NVTX_MESSAGE_TYPE_REGISTERED, (nvtxMessageValue_t){.registered = reduce});
        nvtxDomainRangePushEx(nccl, &registered);
        /* Each domain has a stack of its own, so this ends the operator. */
        nvtxRangePop();
        usleep(10000);
        if (count > 1) MPI_Barrier(MPI_COMM_WORLD);
        nvtxDomainRangePop(nccl);
        nvtxRangePop();
    }

    nvtxRangePushW(L"Größe 訓練");
    nvtxRangePop();
    nvtxEventAttributes_t plain = named(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = "checkpoint"});
    nvtxMarkEx(&plain);
    nvtxRangeId_t range = nvtxRangeStartA("prefetch");
    usleep(30000);
    pthread_t other;
    pthread_create(&other, NULL, end_range, &range);
    pthread_join(other, NULL);

    /* None of these may harm. */
    nvtxRangePop();
    nvtxRangeEnd(0);
    nvtxRangePushA(NULL);
    nvtxRangePop();
    nvtxNameOsThreadA(1, "main");
    nvtxDomainDestroy(nccl);
    return count > 1 && MPI_Finalize();
}

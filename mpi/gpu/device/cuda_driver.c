/* Opening NVIDIA's driver, and the questions that need no context. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "gpu/device/cuda_api.h"

#define DRIVER "libcuda.so.1"

enum { NOT_SUPPORTED = 801 };

struct cuda cuda;
void (*device_fault)(const char *why);

static struct reason open_failure;

bool device_is_driver(const char *path)
{
    return strncmp(basename(path), "libcuda.so", strlen("libcuda.so")) == 0;
}

bool device_is_installed(void)
{
    return access("/dev/nvidiactl", F_OK) == 0;
}

static int absent_function(void)
{
    return NOT_SUPPORTED;
}

/* The newer symbol where there are two. */
static void *find_function(void *driver, const char *newer, const char *older)
{
    void *function = dlsym(driver, newer);
    if (!function)
        function = dlsym(driver, older);
    return function ? function : (void *)absent_function;
}

/* It is never closed: the program may be using it. */
static void open_driver(void)
{
    void *driver = STDIO_GUARDED(dlopen(DRIVER, RTLD_LAZY));
    if (!driver) {
        reason_write(&open_failure, "no NVIDIA driver: %s", dlerror());
        return;
    }
#define FIND(name, suffix, ...) cuda.name = find_function(driver, "cu" #name #suffix, "cu" #name);
    CUDA_FUNCTIONS(FIND)
}

bool device_driver_open(struct reason *why)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_driver);
    return !*open_failure.text || refuse(why, "%s", open_failure.text);
}

static const char *error_name(int result)
{
    const char *name = NULL;
    return cuda.GetErrorName(result, &name) == 0 ? name : "an unknown error";
}

void cuda_require(int result, const char *call)
{
    if (!result)
        return;
    struct reason why;
    reason_write(&why, "%s failed with %s (%d)", call, error_name(result), result);
    device_fault(why.text);
}

/* Until the program initialises the driver this fails, and no memory can be the GPU's. */
static uint64_t pointer_attribute(const void *address, int attribute)
{
    uint64_t value = 0;
    void *place = &value;
    return cuda.PointerGetAttributes(1, &attribute, &place, address) == 0 ? value : 0;
}

bool device_holds(const void *address)
{
    return pointer_attribute(address, CUDA_POINTER_ATTRIBUTE_MEMORY_TYPE) == CUDA_MEMORYTYPE_DEVICE;
}

bool device_has_pinned(const void *address)
{
    return pointer_attribute(address, CUDA_POINTER_ATTRIBUTE_MEMORY_TYPE) == CUDA_MEMORYTYPE_HOST;
}

uint64_t cuda_buffer_id(const void *address)
{
    return pointer_attribute(address, CUDA_POINTER_ATTRIBUTE_BUFFER_ID);
}

bool device_locate(const void *address, struct device_allocation *allocation)
{
    static const int attributes[] = {CUDA_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                     CUDA_POINTER_ATTRIBUTE_IS_MANAGED,
                                     CUDA_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                     CUDA_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                     CUDA_POINTER_ATTRIBUTE_RANGE_SIZE,
                                     CUDA_POINTER_ATTRIBUTE_BUFFER_ID,
                                     CUDA_POINTER_ATTRIBUTE_CONTEXT,
                                     CUDA_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    struct device_allocation found = {0};
    unsigned type = 0, managed = 0, exportable = 0;
    void *places[] = {&type,        &managed,  &exportable,    &found.base,
                      &found.bytes, &found.id, &found.context, &found.ordinal};
    if (cuda.PointerGetAttributes(sizeof places / sizeof *places, attributes, places, address) ||
        type != CUDA_MEMORYTYPE_DEVICE)
        return false;
    found.managed = managed;
    found.exportable = exportable;
    *allocation = found;
    return true;
}

/* A context that was reset stays current, and still names its GPU, but has no version. */
bool device_locate_current(struct device_allocation *where)
{
    struct device_allocation found = {0};
    unsigned version;
    if (cuda.CtxGetCurrent(&found.context) || !found.context ||
        cuda.CtxGetApiVersion(found.context, &version) || cuda.CtxGetDevice(&found.ordinal))
        return false;
    *where = found;
    return true;
}

int cuda_attribute(int ordinal, int attribute)
{
    int value = 0;
    return cuda.DeviceGetAttribute(&value, attribute, ordinal) == 0 ? value : 0;
}

bool device_describe(int ordinal, struct device_facts *facts)
{
    struct device_facts found = {0};
    if (cuda.DeviceGetUuid(&found.uuid, ordinal) ||
        cuda.DeviceGetPCIBusId(found.pci, sizeof found.pci, ordinal))
        return false;
    bool ordered =
        cuda_attribute(ordinal, CUDA_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) >=
            CUDA_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER ||
        cuda_attribute(ordinal, CUDA_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS) &
            CUDA_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST;
    found.rdma =
        ordered && cuda_attribute(ordinal, CUDA_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED);
    found.dmabuf = found.rdma && cuda_attribute(ordinal, CUDA_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
    *facts = found;
    return true;
}

bool device_survey(struct device_survey *survey, struct reason *why)
{
    *survey = (struct device_survey){.kernels = cuda_move_ptx && cuda_reduce_ptx};
    if (!device_driver_open(why))
        return false;
    cuda.DriverGetVersion(&survey->driver_version);
    int count = 0, result;
    if ((result = STDIO_GUARDED(cuda.Init(0))) || (result = cuda.DeviceGetCount(&count)))
        return refuse(why, "the NVIDIA driver fails with %s (%d)", error_name(result), result);
    for (int ordinal = 0; ordinal < count && survey->count < DEVICE_MOST_SURVEYED; ordinal++) {
        struct device_entry *entry = &survey->entries[survey->count];
        survey->count += device_describe(ordinal, &entry->facts) &&
                         !cuda.DeviceGetName(entry->name, sizeof entry->name, ordinal) &&
                         !cuda.DeviceTotalMem(&entry->memory, ordinal);
    }
    return survey->count > 0 || refuse(why, "the NVIDIA driver shows no GPU");
}

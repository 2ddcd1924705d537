/* Kith's own declarations of the driver's API agree with the toolkit's header. */
#include <cuda.h>

#include "gpu/device/cuda_api.h"

#define SAME(ours, theirs) _Static_assert((size_t)(ours) == (size_t)(theirs), #ours);
#define SAME_CONSTANT(name, value) SAME(value, CU_##name)
#define SAME_PLACE(our_type, ours, their_type, theirs) \
    SAME(offsetof(struct our_type, ours), offsetof(their_type, theirs))

CUDA_CONSTANTS(SAME_CONSTANT)
SAME(CUDA_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY)
SAME(CUDA_NOT_READY, CUDA_ERROR_NOT_READY)
SAME(sizeof(struct device_uuid), sizeof(CUuuid))
SAME(sizeof(struct device_handle), sizeof(CUipcMemHandle))
SAME(sizeof(struct cuda_allocation_properties), sizeof(CUmemAllocationProp))
SAME_PLACE(cuda_allocation_properties, handle_types, CUmemAllocationProp, requestedHandleTypes)
SAME_PLACE(cuda_allocation_properties, ordinal, CUmemAllocationProp, location.id)
SAME(sizeof(struct cuda_access), sizeof(CUmemAccessDesc))
SAME_PLACE(cuda_access, flags, CUmemAccessDesc, flags)

/* The header's macros choose each function's symbol. */
#define TEXT(name) #name
#define CHOSEN(name) TEXT(name)
#define SAME_SYMBOL(name, suffix, ...) wrong += strcmp(CHOSEN(cu##name), "cu" #name #suffix) != 0;

int main(void)
{
    int wrong = CUDA_STREAM_PER_THREAD != CU_STREAM_PER_THREAD;
    CUDA_FUNCTIONS(SAME_SYMBOL)
    return wrong;
}

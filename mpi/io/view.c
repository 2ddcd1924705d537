#include "io/view.h"

#include "calls/io.h"
#include "comm/context.h"
#include "datatype/named.h"
#include "datatype/recipe.h"
#include "io/shared_pointer.h"
#include "runtime/text.h"

struct view view_of_bytes(void)
{
    struct datatype *byte = datatype_named(MPI_BYTE);
    return (struct view){
        0, datatype_hold(byte), datatype_hold(byte), &datarep_native, datatype_hold(byte), 1};
}

void view_release(struct view *view)
{
    datatype_release(view->etype);
    datatype_release(view->filetype);
    if (view->tile)
        datatype_release(view->tile);
}

static bool fits_a_file(const struct view *view, wide end)
{
    const struct datatype *tile = view->tile;
    if (end > INT64_MAX)
        return false;
    wide last_tile = tile->size && end ? (end - 1) / tile->size : 0;
    return view->displacement + last_tile * tile->extent + tile->true_lb + tile->true_extent <=
           INT64_MAX;
}

int view_locate(const struct view *view, MPI_Offset offset, size_t bytes, struct region *region)
{
    if (offset < 0)
        return error_raise(MPI_ERR_ARG, "offset is %lld, which is negative", (long long)offset);
    wide start = (wide)offset * view->unit;
    if (!fits_a_file(view, start + (wide)bytes))
        return error_raise(MPI_ERR_ARG, "offset %lld is beyond the largest possible file",
                           (long long)offset);
    size_t present = view->tile->size ? bytes : 0;
    *region =
        (struct region){view->tile, view->displacement, (size_t)start, (size_t)start + present};
    return MPI_SUCCESS;
}

MPI_Offset view_end(const struct view *view, MPI_Offset size)
{
    const struct datatype *tile = view->tile;
    wide covered = (wide)size - view->displacement - tile->true_lb;
    if (tile->size == 0 || covered <= 0)
        return 0;
    wide bytes = ((covered - 1) / tile->extent + 1) * tile->size;
    struct region all = {view->tile, view->displacement, 0,
                         bytes > INT64_MAX ? INT64_MAX : (size_t)bytes};
    size_t inside = region_between(all, 0, size).end, unit = (size_t)view->unit;
    return (MPI_Offset)((inside + unit - 1) / unit);
}

static int check_displacement(const struct file *file, MPI_Offset disp)
{
    bool sequential = file->amode & MPI_MODE_SEQUENTIAL;
    if (sequential != (disp == MPI_DISPLACEMENT_CURRENT) || (!sequential && disp < 0))
        return error_raise(MPI_ERR_ARG, "disp is %lld, but the displacement must be %s",
                           (long long)disp,
                           sequential ? "MPI_DISPLACEMENT_CURRENT with MPI_MODE_SEQUENTIAL"
                                      : "at least 0 without MPI_MODE_SEQUENTIAL");
    return MPI_SUCCESS;
}

static int check_types(const struct view *view)
{
    const struct datatype *tile = view->tile;
    if (view->unit == 0)
        return error_raise(MPI_ERR_TYPE, "etype is empty");
    if (tile->size % view->unit)
        return error_raise(MPI_ERR_TYPE, "filetype has %lld bytes, not a multiple of etype's %lld",
                           (long long)tile->size, (long long)view->unit);
    if (tile->size > 0 && tile->extent <= 0)
        return error_raise(MPI_ERR_TYPE, "filetype has an extent that is not positive");
    return MPI_SUCCESS;
}

struct order {
    bool may_overlap;
    MPI_Count least; /* where the next piece may start */
};

static bool keeps_order(void *context, MPI_Count displacement, size_t bytes)
{
    struct order *order = context;
    if (displacement < order->least)
        return false;
    order->least = displacement + (order->may_overlap ? 0 : (MPI_Count)bytes);
    return true;
}

static int check_order(const struct file *file, const struct datatype *type, const char *name)
{
    struct order order = {.may_overlap = file->amode & MPI_MODE_RDONLY};
    if (type->size == 0 || (type->true_lb >= 0 && shape_span(type->shape)) ||
        datatype_walk(type, 0, (size_t)type->size, keeps_order, &order))
        return MPI_SUCCESS;
    return error_raise(MPI_ERR_IO, "%s has displacements that are negative or decrease%s", name,
                       order.may_overlap ? "" : ", or that overlap in a file open for writing");
}

/* Fills in what depends on the representation. */
static int represent(struct view *view, const char *datarep)
{
    int error;
    if ((error = datarep_find(datarep, &view->datarep)) ||
        (error = datarep_size(view->datarep, view->etype, &view->unit)) ||
        (error = datarep_scale(view->datarep, view->filetype, &view->tile)))
        return error;
    return check_types(view);
}

static int byte_position(const struct view *view, MPI_Offset offset, MPI_Offset *position)
{
    struct region region;
    int error = view_locate(view, offset, 1, &region);
    if (!error)
        *position = region_position(region, region.start);
    return error;
}

/* Collective. */
static int find_current(const struct file *file, MPI_Offset *position)
{
    MPI_Offset offset;
    int error = shared_pointer_advance(file, 0, &offset);
    return file_agree(file, error ? error : byte_position(&file->view, offset, position));
}

int kith_file_set_view(struct file *fh, MPI_Offset disp, struct datatype *etype,
                       struct datatype *filetype, const char *datarep, struct info *info)
{
    struct view view = {disp, datatype_hold(etype), datatype_hold(filetype), NULL, NULL, 0};
    int error;
    if (!(error = file_check_no_split(fh)) && !(error = check_displacement(fh, disp)) &&
        !(error = represent(&view, datarep)) && !(error = check_order(fh, etype, "etype")) &&
        !(error = check_order(fh, view.tile, "filetype")))
        error = file_hints_take(fh, info);
    bool named = !error && view.datarep->converts;
    int64_t representation = named ? (int64_t)context_hash_text(view.datarep->name) : 0;
    if ((error = file_agree_on(fh, error, representation, "datarep")) ||
        (disp == MPI_DISPLACEMENT_CURRENT && (error = find_current(fh, &view.displacement))) ||
        (error = shared_pointer_reset(fh, 0))) {
        view_release(&view);
        return error;
    }
    view_release(&fh->view);
    fh->view = view;
    fh->position = 0;
    return MPI_SUCCESS;
}

static int copy_for_user(struct datatype *type, struct datatype **copy)
{
    *copy = type;
    if (type->permanent)
        return MPI_SUCCESS;
    int error = datatype_derive_from(&(struct recipe){.combiner = MPI_COMBINER_DUP}, type, copy);
    if (!error)
        (*copy)->committed = true;
    return error;
}

int kith_file_get_view(struct file *fh, MPI_Offset *disp, struct datatype **etype,
                       struct datatype **filetype, char *datarep)
{
    int error = copy_for_user(fh->view.etype, etype);
    if (error)
        return error;
    if ((error = copy_for_user(fh->view.filetype, filetype))) {
        if (!(*etype)->permanent)
            datatype_release(*etype);
        return error;
    }
    *disp = fh->view.displacement;
    text_copy(fh->view.datarep->name, MPI_MAX_DATAREP_STRING, datarep);
    return MPI_SUCCESS;
}

int kith_file_get_type_extent(struct file *fh, struct datatype *datatype, MPI_Count *extent)
{
    struct datatype *scaled;
    int error = datarep_scale(fh->view.datarep, datatype, &scaled);
    if (error)
        return error;
    *extent = scaled->extent;
    datatype_release(scaled);
    return MPI_SUCCESS;
}

int kith_file_get_byte_offset(struct file *fh, MPI_Offset offset, MPI_Offset *disp)
{
    return byte_position(&fh->view, offset, disp);
}

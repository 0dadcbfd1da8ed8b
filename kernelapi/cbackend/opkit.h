/*
 * opkit.h is all that a backend in C or C++ includes. It mirrors the Go package kernelapi.
 *
 * A backend defines opkit_describe, and is linked with the Go package in this folder, which defines
 * every other function here. `opsctl new-backend NAME --lang c` writes a project that does so.
 *
 * - Every int result is a status: 0 for success, and anything else for failure. See opkit_fail.
 * - Every struct starts with its size, and only ever grows at its end. In one that you declare, set
 *   struct_size and zero the fields that you do not use.
 * - opkit copies what you pass to it. What it passes to you is valid until your function returns.
 * - A context must be NULL or a real address, never an integer cast to a pointer.
 * - No exception, panic or longjmp may leave a function of yours that opkit has called.
 */
#ifndef OPKIT_H
#define OPKIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Tensors and calls */

typedef int32_t opkit_dtype;
enum {
    OPKIT_UNDEFINED, OPKIT_BOOL, OPKIT_UINT8, OPKIT_INT8, OPKIT_UINT16, OPKIT_INT16, OPKIT_UINT32, OPKIT_INT32,
    OPKIT_UINT64, OPKIT_INT64, OPKIT_FLOAT32, OPKIT_FLOAT64, OPKIT_COMPLEX64, OPKIT_COMPLEX128, OPKIT_FLOAT16,
    OPKIT_BFLOAT16
};

/* A layout says what the axes mean. The elements are always dense, in row-major order of the dims. */
typedef int32_t opkit_layout;
enum { OPKIT_ANY_LAYOUT, OPKIT_NHWC, OPKIT_NCHW, OPKIT_NCDHW, OPKIT_NDHWC };

/* Only an op's infer and a kernel's pack may meet a rank, a dim or a count that is not known yet. */
enum { OPKIT_UNKNOWN = -1, OPKIT_MAX_RANK = 9 };

typedef struct opkit_tensor {
    size_t struct_size;
    opkit_dtype dtype; /* OPKIT_UNDEFINED for an optional input that the call leaves out */
    opkit_layout layout;
    int64_t rank;
    const int64_t *dims;
    int64_t count;     /* of elements */
    void *data;        /* aligned only to an element; NULL if the elements are not available */
    uint64_t constant; /* unless 0, identifies data that will never change; see opkit_packed */
} opkit_tensor;

/* The functions that take a call may be used from any thread, until the call ends. */
typedef struct opkit_call {
    size_t struct_size;
    const char *op;
    void *context; /* the context of the kernel, op or backend that the called function belongs to */
    /* The op's inputs, in order. If the last is a list, each of its tensors has an entry of its own. */
    const opkit_tensor *const *in;
    int64_t in_count;
    /* The outputs hold arbitrary bytes at first. An elementwise op's may be the same memory as an input. */
    const opkit_tensor *const *out;
    int64_t out_count;
    int64_t threads; /* the most that opkit_parallel will use; no result may depend on it */
    uintptr_t internal;
} opkit_call;

typedef int opkit_function(opkit_call *call);

/*
 * Makes the call fail with a message formatted as by printf, and returns a status for you to return. Any
 * function below that fails also makes the call fail. The first failure counts, whatever you then return.
 */
#ifdef __GNUC__
__attribute__((format(printf, 2, 3)))
#endif
int opkit_fail(opkit_call *call, const char *format, ...);

/* Returns nonzero once the call has failed or been cancelled. Check it in a long loop, and return that value. */
int opkit_stopped(opkit_call *call);

/*
 * Attributes have been checked, and have their defaults. Asking for one that the op lacks, or for
 * the wrong type, fails the call and gives zeros. The count parameter may be NULL.
 */
int64_t opkit_attr_int(opkit_call *call, const char *name); /* also a bool, a dtype or a layout */
double opkit_attr_float(opkit_call *call, const char *name);
const char *opkit_attr_text(opkit_call *call, const char *name); /* of any kind, as opsctl writes it */
const int64_t *opkit_attr_ints(opkit_call *call, const char *name, int64_t *count);
const double *opkit_attr_floats(opkit_call *call, const char *name, int64_t *count);
/* Stores a number as one element of the dtype. */
int opkit_attr_scalar(opkit_call *call, const char *name, opkit_dtype dtype, void *element);

/* Threads */

typedef int opkit_piece_function(opkit_call *call, void *context, int64_t lo, int64_t hi);

/*
 * Cuts [0, n) into pieces of grain items, and calls body for each, on the backend's threads and in any
 * order. The pieces do not depend on the thread count. Aim for 5 to 500 microseconds of work in each.
 * If a piece fails or the call is cancelled, the rest are skipped. None is running when this returns.
 */
int opkit_parallel(opkit_call *call, int64_t n, int64_t grain, opkit_piece_function *body, void *context);

/* A row is count consecutive elements of the output. Its i-th comes from element i * step[k] of each in[k]. */
typedef struct opkit_row {
    size_t struct_size;
    int64_t count;
    void *out;
    const void *in[3];
    int64_t step[3]; /* 1, or 0 where an input repeats */
} opkit_row;

typedef void opkit_row_function(void *context, const opkit_row *row);

/* Calls body for all of the one output, in parallel, with up to three inputs broadcast to it. */
int opkit_elementwise(opkit_call *call, opkit_row_function *body, void *context);

/* Packed forms */

/* A form is something made from an input, such as weights reordered for a product. */
typedef struct opkit_form {
    size_t struct_size;
    void *data;
    size_t bytes;                /* what it counts against the host's memory budget */
    void (*release)(void *data); /* unless NULL, called once, on any thread, after the form's last use */
} opkit_form;

typedef int opkit_form_function(opkit_call *call, void *context, opkit_form *form);

/*
 * Returns the data of the named form of call->in[input], or NULL if the call has failed. If the form
 * is not cached, it calls make to fill it in. The form of a constant is kept, and shared between calls,
 * until its Program is closed or memory is short. That of any other tensor is released when this call
 * ends. If make fails after it has set the form's data, that is released at once.
 */
void *opkit_packed(opkit_call *call, int64_t input, const char *name, opkit_form_function *make, void *context);

/* Whole batches of steps */

/* In reads, this stands for an input that is absent, or whose elements the op does not read. */
enum { OPKIT_NO_VALUE = -1 };

typedef struct opkit_step {
    size_t struct_size;
    /* A copy of the kernel chosen for the step. Reduced precision is allowed only if it has a precision. */
    const struct opkit_kernel *kernel;
    /*
     * What the kernel would get, but with data only where the batch's inputs have it, and the backend's
     * context. What opkit_packed returns for it lasts until the executable is released.
     */
    opkit_call *call;
    /* The value number of each input and output. A value may be read with other dims than it was written with. */
    const int64_t *reads, *writes;
} opkit_step;

/* Values are numbered from 0: first the batch's inputs, and then the outputs of each step in turn. */
typedef struct opkit_batch {
    size_t struct_size;
    const opkit_step *const *steps;
    int64_t step_count;
    const int64_t *out; /* the values that are needed afterwards */
    int64_t out_count;
} opkit_batch;

/* An executable is a compiled batch. Only run is required. */
typedef struct opkit_executable {
    size_t struct_size;
    /* Like a kernel's run, on the batch's inputs and outputs. Nothing overlaps, and there are no attributes. */
    opkit_function *run;
    void *context;
    size_t bytes;                   /* what it counts against the host's memory budget */
    void (*release)(void *context); /* called once, on any thread, after the last run */
} opkit_executable;

/*
 * Fills in an executable for consecutive steps that the host has given to the backend. To decline them, return
 * a failure. The call's inputs are the batch's: those with data are the same in every run.
 * It may be called concurrently. If it fails after it has set the executable's context, that is released at once.
 */
typedef int opkit_compile_function(opkit_call *call, const opkit_batch *batch, opkit_executable *executable);

/* Describing a backend */

/* The priorities of the bundled backends, and one that beats them. */
enum { OPKIT_PRIORITY_GENERIC = 10, OPKIT_PRIORITY_VECTOR = 100, OPKIT_PRIORITY_CUSTOM = 200 };

/* Only the name is required. */
typedef struct opkit_backend {
    size_t struct_size;
    uintptr_t internal;
    const char *name;     /* lower-case letters, digits, '_', '-' and '.' */
    const char *version;  /* shown in listings and logs */
    int64_t priority;     /* the highest eligible backend wins; OPKIT_PRIORITY_CUSTOM at first */
    const char *features; /* that the CPU must have, such as "avx2 fma" */
    void *context;
    opkit_function *start; /* called once, before any kernel, if the CPU has the features */
    opkit_function *close; /* called after the last kernel has returned, if start succeeded */
    opkit_compile_function *compile;
} opkit_backend;

/*
 * You define this, to fill in the backend and add its kernels and ops. The strings that you put in the
 * backend must outlast it. It runs on any CPU of the architecture, before the features are checked.
 * A mistake in a description ends the program, with a message.
 */
void opkit_describe(opkit_backend *backend);

/* The flag of a kernel that is served only through compile, and so has no run or pack. */
enum { OPKIT_BATCH_ONLY = 1 << 7 };

/* A kernel runs one op for one dtype. Only op, dtype and run are required. */
typedef struct opkit_kernel {
    size_t struct_size;
    const char *op;
    opkit_dtype dtype;
    opkit_layout layout;
    /* Writes every element of the outputs, and changes no input. It may be called concurrently. */
    opkit_function *run;
    /* Returns a failure to decline a call, which then goes to the next kernel. It sees dims and attributes only. */
    opkit_function *accept;
    /*
     * Makes, with opkit_packed, the forms that run will ask for, while a Program is built. Only constants
     * have data, and other dims may be placeholders. It is not called on a backend that is loaded later.
     */
    opkit_function *pack;
    /* Called once after start, with no tensors. Returns a failure to withdraw the kernel. */
    opkit_function *withdraw;
    void *context;
    int64_t min_work;       /* calls of fewer elements, or multiply-adds for a product, run in the host */
    const char *extensions; /* the extensions of the op that it handles, separated by spaces */
    const char *features;   /* that the CPU must have beyond the backend's */
    opkit_dtype precision;  /* OPKIT_BFLOAT16, if it may round its inputs to that */
    uint64_t flags;
} opkit_kernel;

void opkit_add_kernel(opkit_backend *backend, const opkit_kernel *kernel);

/* Ops of your own */

/* The flags of ops, inputs and outputs. */
enum {
    OPKIT_ELEMENTWISE = 1 << 0, /* an op whose output may overwrite an input of its shape */
    OPKIT_KEEPS_AXES = 1 << 1,  /* an op or input that must not be converted to another layout */
    OPKIT_OPTIONAL = 1 << 2,    /* an input that a call may leave out */
    OPKIT_LIST = 1 << 3,        /* the last input, or the only output, which is one or more tensors */
    OPKIT_META_ONLY = 1 << 4,   /* an input whose elements are never read */
    OPKIT_PROMOTE = 1 << 5,     /* inputs that the host casts to their common dtype */
    OPKIT_RANDOM = 1 << 6       /* an op whose int64 attribute "seed" the host replaces if it is 0 */
};

/* The kinds of attribute. */
enum {
    OPKIT_ATTR_BOOL = 1, OPKIT_ATTR_INT64 = 3, OPKIT_ATTR_FLOAT32 = 4, OPKIT_ATTR_FLOAT64 = 5, OPKIT_ATTR_TEXT = 6,
    OPKIT_ATTR_FLOATS = 11, OPKIT_ATTR_SCALAR = 13, OPKIT_ATTR_INTS = 15, OPKIT_ATTR_DTYPE = 16, OPKIT_ATTR_LAYOUT = 17
};

/* Only name and infer are required. */
typedef struct opkit_op {
    size_t struct_size;
    const char *name;    /* no standard op will ever have a dot in its name */
    const char *doc;     /* one sentence that starts with a verb */
    const char *example; /* arguments for `opsctl run` */
    /* Checks a call, which has no data and no outputs, and describes each output. Hosts cache its answers. */
    opkit_function *infer;
    void *context;
    const char *dtype_from; /* the argument or output whose dtype chooses the kernel, if not the first input */
    uint64_t flags;
} opkit_op;

void opkit_add_op(opkit_backend *backend, const opkit_op *op);

/*
 * These add to the op that was added last. Values are written as for opsctl. If an attribute's default
 * is NULL, every call must give the attribute.
 */
void opkit_add_input(opkit_backend *backend, const char *name, const char *doc, uint64_t flags);
void opkit_add_attr(opkit_backend *backend, const char *name, const char *doc, int32_t kind, const char *default_value);
void opkit_add_output(opkit_backend *backend, const char *name, const char *doc, uint64_t flags);
/*
 * Adds a call for the conformance kit, such as "x=[-10,3] slope=0.1", and the outputs that it wants, such as
 * "[-1,3]". Spaces separate the values. An element may be off by abs_tolerance + rel_tolerance * |wanted|.
 */
void opkit_add_case(opkit_backend *backend, const char *arguments, const char *outputs, double abs_tolerance,
                    double rel_tolerance);

/* These describe an output, in infer. A list has as many outputs as are described, in order. */
int opkit_set_output(opkit_call *call, int64_t output, opkit_dtype dtype, opkit_layout layout, int64_t rank,
                     const int64_t *dims);
int opkit_set_output_like(opkit_call *call, int64_t output, int64_t input);

#ifdef __cplusplus
}
#endif

#endif

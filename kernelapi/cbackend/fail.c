//go:build unix

/* opkit_fail is in C because a Go function cannot be variadic to C. */
#include <stdarg.h>
#include <stdio.h>

#include "_cgo_export.h"

int opkit_fail(opkit_call *call, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return opkit_glue_fail(call, message);
}

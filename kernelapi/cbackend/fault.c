//go:build unix

/*
 * Go prints the address of a fault only on its own threads. The conformance kit needs it
 * from a library's threads too, to tell which tensor a kernel strayed from.
 */
#include <signal.h>
#include <unistd.h>

#include "opkit_glue.h"

static struct sigaction go_segv, go_bus;

static void report(int signal, siginfo_t *info, void *context) {
    char line[] = "memory fault: addr=0x0000000000000000\n";
    char *digit = line + sizeof line - 2;
    for (uintptr_t address = (uintptr_t)info->si_addr; address != 0; address >>= 4) {
        *--digit = "0123456789abcdef"[address & 15];
    }
    ssize_t written = write(STDERR_FILENO, line, sizeof line - 1);
    (void)written; /* nothing can be done about it */
    (signal == SIGSEGV ? go_segv : go_bus).sa_sigaction(signal, info, context);
}

static void wrap(int signal, struct sigaction *go) {
    sigaction(signal, NULL, go);
    struct sigaction wrapped = *go;
    wrapped.sa_sigaction = report;
    sigaction(signal, &wrapped, NULL);
}

void opkit_glue_report_faults(void) {
    wrap(SIGSEGV, &go_segv);
    wrap(SIGBUS, &go_bus); /* what macOS raises for a no-access page */
}

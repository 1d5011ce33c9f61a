/* Preloaded into a program, this counts its calls of malloc, which `new` uses too, and prints the
 * number on standard error at the end. */
#include <stddef.h>
#include <stdio.h>

void* __libc_malloc(size_t bytes);

static unsigned long long calls;

void* malloc(size_t bytes) {
  ++calls;
  return __libc_malloc(bytes);
}

__attribute__((destructor)) static void report(void) {
  fprintf(stderr, "allocations %llu\n", calls);
}

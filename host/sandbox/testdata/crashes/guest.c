// Each export ends in another way. The tests find lines by their comments.
#include <assert.h>
#include <string.h>

#define EXPORT(name) __attribute__((export_name(#name))) int name
#define APART __attribute__((noinline))

static long long input[1024];
static volatile int turns;

APART int check_size(int size) {
  assert(size < 0); // asserts
  return turns;
}

APART int wipe(char *at, int size) {
  memset(at, turns, size); // wipes
  return turns;
}

APART int peek(int at) {
  return *(volatile int *)at; // peeks
}

APART int spin(void) { for (;;) turns = turns + 1; } // spins

APART int descend(int depth) {
  return depth < 0 ? turns : descend(depth + 1) ^ turns; // descends
}

EXPORT(sink_buffer)(int size) { return (int)input; }
EXPORT(sink_validate)(int at, int size) { return check_size(size) + 1; } // validates
EXPORT(sink_describe)(int at, int size) { return wipe((char *)at, size << 24) + 1; } // describes
EXPORT(sink_open)(int at, int size) { return peek(-size) + 1; } // opens
EXPORT(sink_begin_epoch)(int at, int size) { return spin() + 1; } // begins
EXPORT(sink_barrier)(int at, int size) { return descend(size) + 1; }
EXPORT(sink_write)(int at, int size) { return 0; }
EXPORT(sink_drop)(int at, int size) { return 0; }

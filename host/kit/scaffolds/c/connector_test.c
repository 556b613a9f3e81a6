// Tests the coordinator natively. The writer needs the host's encoder, so `sinkhost plugin test` covers that.
#include "sinkhost.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static void check(bool holds, const char *condition, int line) {
    if (holds) return;
    (void)fprintf(stderr, "%s:%d: %s does not hold. The last error: %s\n", __FILE__, line, condition, sh_error_message());
    exit(1);
}

static bool has(const char *name) { return access(name, F_OK) == 0; }

static void create(const char *name) {
    FILE *file = fopen(name, "w");
    CHECK(file && fclose(file) == 0);
}

int main(void) {
    char folder[] = "/tmp/myconnector-XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    const sh_connector *c = &sinkhost_connector;
    sh_sink sink = {.role = SH_COORDINATOR, .properties = &(sh_pair){"path", folder}, .property_count = 1};
    CHECK(c->open(&sink, &(sh_opened){0}) == 0);

    sh_stage stages[] = {{.id = "a", .epoch = 7}, {.id = "b", .epoch = 7}};
    sh_commit commit = {.epoch = 7, .stages = stages, .stage_count = 2};
    const char *a = "00000000000000000007-a.json", *b = "00000000000000000007-b.json";

    // While a stage is missing, nothing is published.
    create(".a.staged");
    CHECK(c->commit(&commit, &(sh_committed){0}) != 0 && strstr(sh_error_message(), "stage b"));
    CHECK(has(".a.staged") && !has(a));

    // The second commit is what follows a crash.
    create(".b.staged");
    for (int i = 0; i < 2; i++) {
        CHECK(c->commit(&commit, &(sh_committed){0}) == 0);
        CHECK(has(a) && has(b) && !has(".a.staged") && !has(".b.staged"));
    }

    // An abort removes what is staged, and nothing else.
    create(".c.staged");
    CHECK(c->abort(&(sh_abort){.stages = (const char *[]){"a", "c"}, .stage_count = 2}) == 0);
    CHECK(has(a) && !has(".c.staged"));

    CHECK(unlink(a) == 0 && unlink(b) == 0 && rmdir(folder) == 0);
    puts("ok");
    return 0;
}

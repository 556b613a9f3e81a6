// This connector writes JSON lines into a folder, exactly once. Each epoch is staged as a hidden file,
// which a rename then publishes.
#define SINKHOST_IMPLEMENTATION
#include "sinkhost.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// An instance serves one writer or one coordinator, and its sink lasts as long.
static const sh_sink *sink;
static const char *folder;
static int file, encoder;

static const char *staged(const char *stage) { return sh_format("%s/.%s.staged", folder, stage); }

static const char *published(uint64_t epoch, const char *stage) {
    return sh_format("%s/%020" PRIu64 "-%s.json", folder, epoch, stage);
}

// Returns 1 or 0, or -1 if it cannot tell.
static int exists(const char *path) {
    struct stat info;
    if (stat(path, &info) == 0) return 1;
    return errno == ENOENT ? 0 : sh_fail_errno("looking for %s", path);
}

static int sync_and_close(int fd, const char *path) {
    int failed = fd < 0 || fsync(fd) ? sh_fail_errno("syncing %s", path) : 0;
    if (fd >= 0 && close(fd) && !failed) return sh_fail_errno("closing %s", path);
    return failed;
}

static int sync_folder(const char *path) { return sync_and_close(open(path, O_RDONLY | O_DIRECTORY), path); }

// Makes the folder and those above it, so that they too survive a power failure.
static int create_folder(const char *path) {
    int found = exists(path);
    if (found) return found < 0 ? -1 : 0;
    const char *parent = dirname(sh_format("%s", path));
    if (create_folder(parent)) return -1;
    if (mkdir(path, 0777) && errno != EEXIST) return sh_fail_errno("creating %s", path);
    return sync_folder(parent);
}

static int publish(uint64_t epoch, const char *stage) {
    return rename(staged(stage), published(epoch, stage)) ? sh_fail_errno("publishing stage %s", stage) : 0;
}

// This changes nothing. The host has already checked the properties against connector.yaml.
static int on_validate(const sh_sink *s) {
    struct stat info;
    const char *path = sh_property(s, "path");
    if (stat(path, &info) == 0 && !S_ISDIR(info.st_mode)) return sh_fail(SH_TARGET_MISMATCH, "%s is not a folder", path);
    return 0;
}

static int on_open(const sh_sink *s, sh_opened *reply) {
    sink = s;
    folder = sh_property(s, "path");
    if (s->role == SH_COORDINATOR) return 0;
    reply->changelog = true; // a file records changes and does not apply them
    return create_folder(folder);
}

static int on_begin_epoch(const sh_epoch *epoch) {
    file = open(staged(epoch->stage), O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (file < 0) return sh_fail_errno("creating a file in %s", folder);
    encoder = sh_encoder_open(&(sh_encoding){
        .schema = &sink->schema, .format = "json", .fd = file, .op_field = sink->type == SH_APPEND_ONLY ? NULL : "op"});
    return encoder < 0 ? -1 : 0;
}

static int on_write(const sh_batch *batch) { return sh_encoder_write(encoder, batch, 0, batch->rows) < 0 ? -1 : 0; }

// This returns only once the rows would survive a power failure.
static int on_barrier(const sh_epoch *epoch, sh_buffer *metadata) {
    (void)metadata; // the stage's id is all that a commit needs
    if (sh_encoder_close(encoder) || sync_and_close(file, staged(epoch->stage))) return -1;
    if (epoch->mode == SH_LOCAL && publish(epoch->number, epoch->stage)) return -1;
    return sync_folder(folder);
}

// This can be repeated after a crash at any point. A published file is its own marker.
static int on_commit(const sh_commit *commit, sh_committed *reply) {
    (void)reply; // only for a connector that rejects rows here
    int *waiting = sh_alloc(commit->stage_count, sizeof *waiting);
    for (size_t i = 0; i < commit->stage_count; i++) {
        const sh_stage *stage = &commit->stages[i];
        waiting[i] = exists(staged(stage->id));
        int found = waiting[i] ? waiting[i] : exists(published(stage->epoch, stage->id));
        if (found < 0) return -1;
        if (!found) return sh_fail(SH_FATAL, "stage %s is neither staged nor published in %s", stage->id, folder);
    }
    for (size_t i = 0; i < commit->stage_count; i++) {
        if (waiting[i] && publish(commit->stages[i].epoch, commit->stages[i].id)) return -1;
    }
    return sync_folder(folder);
}

static int on_abort(const sh_abort *request) {
    for (size_t i = 0; i < request->stage_count; i++) {
        const char *path = staged(request->stages[i]);
        if (unlink(path) && errno != ENOENT) return sh_fail_errno("removing %s", path);
    }
    return 0;
}

static int print_file(const char *path) {
    char bytes[16384];
    FILE *from = fopen(path, "rb");
    if (!from) return sh_fail_errno("opening %s", path);
    for (size_t n; (n = fread(bytes, 1, sizeof bytes, from)) > 0 && fwrite(bytes, 1, n, stdout) == n;) continue;
    int failed = ferror(from) ? sh_fail_errno("reading %s", path) : 0;
    (void)fclose(from);
    return failed;
}

static int is_published(const struct dirent *entry) {
    const char *extension = strrchr(entry->d_name, '.');
    return extension && !strcmp(extension, ".json");
}

// This lets `sinkhost plugin test` see what has arrived.
static int on_read(const sh_sink *s) {
    const char *path = sh_property(s, "path");
    struct dirent **entries;
    int count = scandir(path, &entries, is_published, alphasort), failed = 0;
    if (count < 0) return errno == ENOENT ? 0 : sh_fail_errno("listing %s", path);
    for (int i = 0; i < count; i++) {
        failed = failed || print_file(sh_format("%s/%s", path, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return failed;
}

// There is no `drop`: only the host may roll back what is staged.
const sh_connector sinkhost_connector = {
    .validate = on_validate,
    .open = on_open,
    .begin_epoch = on_begin_epoch,
    .write = on_write,
    .barrier = on_barrier,
    .commit = on_commit,
    .abort = on_abort,
    .read = on_read,
};

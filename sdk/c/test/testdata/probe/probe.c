// Each callback notes what it was given, and the next barrier hands the notes over as its metadata. The
// property `do` names an action that `write` runs in place of noting its rows.
#define SINKHOST_IMPLEMENTATION
#include "show.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const sh_sink *sink;
static sh_buffer notes;

static const char *text(const char *name) { return sh_property(sink, name); }
static int number(const char *name) { return (int)sh_property_int(sink, name); }

static int show(const sh_batch *batch) {
    sh_appendf(&notes, "%" PRIu32 "\n", batch->bucket);
    show_rows(&notes, batch);
    return 0;
}

// Loads the batch in a file, under a schema that has been stored and loaded too.
static int load(const sh_batch *given) {
    sh_buffer json = {0};
    sh_append_schema(&json, given->schema);
    sh_schema schema;
    int failed = sh_schema_load(&schema, sh_json_parse(json.data, json.size));
    free(json.data);
    int fd = failed ? -1 : open(text("path"), O_RDONLY);
    if (fd < 0) return failed ? -1 : sh_fail_errno("opening %s", text("path"));
    char *bytes = sh_alloc(1, 4096);
    ssize_t size = read(fd, bytes, 4096);
    close(fd);
    sh_batch batch;
    return sh_batch_load(&batch, &schema, bytes, (size_t)size) || show(&batch);
}

static int encode(const sh_batch *batch) {
    int encoder = sh_encoder_open(&(sh_encoding){
        .schema = batch->schema, .format = text("format"), .max_bytes = number("max_bytes"), .op_field = text("op_field"),
        .columns = (const uint32_t[]){1, 0}, .column_count = (size_t)number("columns"), .date = text("date"), .time = text("time"),
        .timestamp = text("timestamp"), .timestamptz = text("timestamptz"), .jsonb = text("jsonb"), .non_finite = text("non_finite"),
        .delimiter = text("delimiter"), .header = sh_property_bool(sink, "header"), .sized = sh_property_bool(sink, "sized")});
    int taken = encoder < 0 ? -1 : sh_encoder_write(encoder, batch, 0, batch->rows);
    if (taken < 0) return -1;
    sh_appendf(&notes, "%d rows, %" PRId64 " bytes\n", taken, sh_encoder_size(encoder));
    return sh_encoder_read(encoder, &notes) || sh_encoder_close(encoder);
}

static int fetch(void *context, int64_t offset, void *into, size_t size) {
    if (text("unreadable")) return sh_fail(SH_RETRYABLE, "the file is away");
    return pread(*(int *)context, into, size, offset) == (ssize_t)size ? 0 : sh_fail_errno("reading");
}

static int decode(int fd, int64_t size) {
    static const sh_field element = {.name = "element", .type = SH_INT32};
    static const sh_field fields[] = {{.name = "key", .type = SH_INT64}, {.name = "tags", .type = SH_LIST, .fields = &element, .field_count = 1}};
    static const sh_schema schema = {.columns = fields, .column_count = 2};
    sh_decoder *decoder = sh_decoder_open(&schema, size, fetch, &fd);
    if (!decoder) return -1;
    sh_batch batch;
    int more;
    while ((more = sh_decoder_next(decoder, &batch)) > 0) show_rows(&notes, &batch);
    sh_decoder_close(decoder);
    return more;
}

// Writes the rows that fit as Parquet, rejects the others, and reads the file back.
static int parquet(const sh_batch *batch) {
    int fd = open(text("path"), O_RDWR | O_CREAT | O_TRUNC, 0666);
    if (fd < 0) return sh_fail_errno("creating %s", text("path"));
    const sh_parquet_column columns[] = {
        {.name = "key", .from = "id", .id = 1, .type = "int16", .required = true},
        {.name = "tags", .id = 2, .fields = &(sh_parquet_column){.id = 3}, .field_count = 1},
        {.name = "price", .from = "id", .id = 4, .type = "decimal", .precision = 9, .scale = 2, .length = 6},
    };
    int encoder = sh_encoder_open(&(sh_encoding){.schema = batch->schema, .format = "parquet", .fd = fd, .parquet = &(sh_parquet){
        .columns = columns, .column_count = 3, .compression = "snappy", .row_group_bytes = 1 << 20}});
    if (encoder < 0) return -1;
    for (uint32_t row = 0; row < batch->rows; row++) {
        sh_rejection why;
        int fit = sh_encoder_check(encoder, batch, row, batch->rows, &why);
        if (fit < 0 || sh_encoder_write(encoder, batch, row, row + (uint32_t)fit) < 0) return -1;
        row += (uint32_t)fit;
        if (row < batch->rows && sh_reject(batch, row, why.column, "%s", why.reason)) return -1;
    }
    sh_written written;
    if (sh_encoder_finish(encoder, &(sh_pair){"made by", "the \"probe\""}, 1, &written) || sh_encoder_close(encoder)) return -1;
    sh_appendf(&notes, "%" PRId64 " rows in %zu groups from %" PRId64 "\n", written.rows, written.row_group_count, written.row_groups[0]);
    for (const sh_statistics *c = written.columns; c < written.columns + written.column_count; c++) {
        sh_appendf(&notes, "%d: %" PRId64 " values, %" PRId64 " NULLs, ", c->id, c->values, c->nulls);
        show_base64(&notes, c->lower);
        show_base64(&notes, c->upper);
        sh_appendf(&notes, "\n");
    }
    return decode(fd, written.size) || close(fd);
}

static int hash(const sh_batch *batch) {
    uint8_t digest[64];
    sh_bytes data = sh_get_bytes(&batch->columns[0], 0);
    int size = sh_hash((sh_algorithm)number("algorithm"), text("key"), text("key") ? strlen(text("key")) : 0, data.data, data.size, digest);
    if (size > 0) sh_append(&notes, digest, (size_t)size);
    return size < 0;
}

static int compress(const sh_batch *batch) {
    sh_bytes data = sh_get_bytes(&batch->columns[0], 0);
    return sh_compress((sh_codec)number("codec"), data.data, data.size, &notes);
}

static int converse(sh_socket *socket, const sh_tls *tls, sh_bytes message) {
    char go_ahead;
    if (text("start_tls") && (sh_send(socket, "?", 1) || sh_receive(socket, &go_ahead, 1) != 1 || sh_start_tls(socket, tls))) return -1;
    sh_connection connection;
    if (sh_status(socket, &connection)) return -1;
    sh_appendf(&notes, "%s %s\n", connection.remote, connection.protocol);
    if (sh_send(socket, message.data, message.size)) return -1;
    ptrdiff_t size;
    while ((size = sh_receive(socket, sh_reserve(&notes, 65536), 65536)) > 0) notes.size += (size_t)size;
    if (size < 0 || sh_status(socket, &connection)) return -1;
    return connection.closed ? 0 : sh_fail(SH_FATAL, "the connection has ended, and is not said to be closed");
}

// Sends the first value, and notes all that comes back.
static int talk(const sh_batch *batch) {
    sh_tls tls = {.server_name = text("server_name"), .verify = text("verify"), .ca = text("ca"), .certificate = text("certificate"),
                  .key = text("key"), .alpn = (const char *[]){"other", "probe"}, .alpn_count = 2};
    sh_socket socket;
    if (sh_connect(&socket, &(sh_dial){.address = text("address"), .tls = text("tls") ? &tls : NULL, .timeout_ms = number("timeout"),
                                       .keep_alive = {.idle_s = 30, .interval_s = 10, .count = 3}})) return -1;
    socket.timeout_ms = number("later_timeout");
    int failed = converse(&socket, &tls, sh_get_bytes(&batch->columns[0], 0));
    sh_close(&socket);
    return failed;
}

static int recurse(const volatile char *above) {
    volatile char frame[8192];
    frame[0] = *above;
    return frame[0] ? recurse(frame) + frame[0] : 0;
}

static int on_write(const sh_batch *batch) {
    static const struct { const char *name; int (*run)(const sh_batch *); } actions[] = {
        {"show", show}, {"load", load}, {"encode", encode}, {"parquet", parquet}, {"hash", hash}, {"compress", compress}, {"talk", talk}};
    const char *action = text("do") ? text("do") : "show";
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        if (!strcmp(action, actions[i].name)) return actions[i].run(batch);
    }
    if (!strcmp(action, "fail")) {
        sh_fail((sh_kind)number("kind"), "a \"%s\"\n%03d", "cause", 7);
        return sh_fail(sh_error_kind(), "writing: %s", sh_error_message());
    }
    if (!strcmp(action, "log")) {
        sh_log(SH_WARNING, "{\"msg\":\"%d\"}", 1);
        sh_log_fields(SH_ERROR, "with fields", &(sh_pair){"table", "a\"b"}, 1);
        printf("printed");
        return 0;
    }
    if (!strcmp(action, "overflow")) return recurse("x");
    if (!strcmp(action, "mistype")) return sh_get_bool(&batch->columns[0], 0);
    if (!strcmp(action, "unconnected")) return sh_send(&(sh_socket){0}, "x", 1);
    return number("status");
}

static int on_validate(const sh_sink *s) {
    show_sink(&notes, s);
    return 0;
}

static int on_describe(const sh_sink *s, sh_described *reply) {
    static const char *const others[] = {"a", "b\n"};
    if (s->schema.column_count) *reply = (sh_described){&s->schema, sh_format("id of %s", s->name), others, 2};
    return 0;
}

static int on_read(const sh_sink *s) { return printf("{\"name\":\"%s\"}\nno line end", s->name) < 0; }

static int on_open(const sh_sink *s, sh_opened *reply) {
    sink = s;
    if (text("echo")) show_sink(&notes, s);
    *reply = (sh_opened){.changelog = sh_property_bool(s, "changelog"), .bucket_by = s->schema.key, .bucket_by_count = s->schema.key_count,
                         .bucketing = text("bucketing"), .disposable = sh_property_bool(s, "disposable"), .idle_ms = (uint32_t)number("idle")};
    return 0;
}

static int on_begin_epoch(const sh_epoch *epoch) {
    show_epoch(&notes, epoch);
    return 0;
}

static int on_bucket(const sh_batch *batch, uint32_t row, sh_buffer *key) {
    sh_bytes value = sh_get_bytes(&batch->columns[0], row);
    if (value.size) sh_append(key, value.data, value.size);
    return 0;
}

static int on_barrier(const sh_epoch *epoch, sh_buffer *metadata) {
    if (epoch->number) show_epoch(&notes, epoch);
    sh_append(metadata, notes.data, notes.size);
    notes.size = 0;
    return 0;
}

// Given one stage, it takes the metadata for a batch of another schema and rejects its first row.
static int on_commit(const sh_commit *commit, sh_committed *reply) {
    static const sh_field field = {.name = "staged", .type = SH_VARCHAR};
    static const sh_schema schema = {.columns = &field, .column_count = 1};
    sh_batch batch;
    sh_bytes bytes = commit->stages[0].metadata;
    show_commit(&notes, commit);
    reply->attempt = commit->stages[0].id;
    return commit->stage_count == 1 && (sh_batch_load(&batch, &schema, bytes.data, bytes.size) || sh_reject(&batch, 0, NULL, "too late"));
}

static int on_abort(const sh_abort *request) {
    show_abort(&notes, request);
    return 0;
}

static int note(const char *call) {
    sh_appendf(&notes, "\"%s\"\n", call);
    return 0;
}

static int on_settle(void) { return note("settle"); }
static int on_idle(void) { return note("idle"); }

static int on_drop(void) {
    sh_log(SH_INFO, "dropped %s", sink->name);
    return 0;
}

const sh_connector sinkhost_connector = {
    .validate = on_validate, .describe = on_describe, .read = on_read, .open = on_open, .begin_epoch = on_begin_epoch, .bucket = on_bucket,
    .write = on_write, .barrier = on_barrier, .commit = on_commit, .abort = on_abort, .settle = on_settle, .idle = on_idle, .drop = on_drop,
};

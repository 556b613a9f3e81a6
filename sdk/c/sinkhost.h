// The C SDK for sinkhost connectors, for ABI version 1. It needs C11 and libc. README.md is its manual.
//
// Include it anywhere, and in exactly one source file define SINKHOST_IMPLEMENTATION first.
//
// Memory: what the SDK hands out belongs to the SDK and lasts until the callback returns. The one
// exception is the sink given to `open`, which lasts as long as the instance. The SDK keeps no pointer
// that it is given, unless a comment says so. What you open or fill, you close or free.
//
// Errors: a function that can fail returns -1 and records why. A callback passes that on by returning it.
//
// Structs may gain fields at their end, so fill them by name. Names that start with sh__ are private.
#ifndef SINKHOST_H
#define SINKHOST_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SH__PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#define SH__CHECKED __attribute__((warn_unused_result))

// ---- Memory and text. Running out of memory traps.

typedef struct { const char *data; size_t size; } sh_bytes;
typedef struct { const char *name, *value; } sh_pair;

// Zeroed memory, and formatted text, that last until the callback returns.
void *sh_alloc(size_t count, size_t size);
char *sh_format(const char *format, ...) SH__PRINTF(1);
// In a long loop, sh_release frees early all that the SDK has handed out since sh_mark.
void *sh_mark(void);
void sh_release(void *mark);

// A growing array of bytes, which starts zeroed. Set `size` to 0 to use it again, and free(data) at the end.
typedef struct { char *data; size_t size, capacity; } sh_buffer;

// Returns room for `more` bytes after the last, without changing `size`.
char *sh_reserve(sh_buffer *buffer, size_t more);
void sh_append(sh_buffer *buffer, const void *data, size_t size);
void sh_appendf(sh_buffer *buffer, const char *format, ...) SH__PRINTF(2);
void sh_append_base64(sh_buffer *buffer, const void *data, size_t size);
// Appends UTF-8 text as a JSON string, with its quotes.
void sh_append_quoted(sh_buffer *buffer, const char *text, size_t size);

// ---- Errors and logs

// The host tries again after SH_RETRYABLE and SH_OUTCOME_UNKNOWN. Any other kind fails the stream.
typedef enum {
    SH_FATAL,
    SH_INVALID_CONFIG,  // a missing or wrong property
    SH_BAD_DATA,        // a value or a row that the target cannot hold
    SH_TARGET_MISMATCH, // a missing table, column or privilege
    SH_DENIED,          // an address or a folder that is not granted
    SH_EXHAUSTED,       // a limit
    SH_RETRYABLE,       // a passing failure that changed nothing visible
    SH_OUTCOME_UNKNOWN, // a passing failure that may have taken effect
    SH_FENCED,          // a newer coordinator has taken over
} sh_kind;

// Both record an error and return -1. The second adds the text of errno, and takes the kind from it.
int sh_fail(sh_kind kind, const char *format, ...) SH__PRINTF(2);
int sh_fail_errno(const char *format, ...) SH__PRINTF(1);
// The last error of this callback. The message may be an argument of sh_fail.
sh_kind sh_error_kind(void);
const char *sh_error_message(void);

typedef enum { SH_DEBUG = -4, SH_INFO = 0, SH_WARNING = 4, SH_ERROR = 8 } sh_level;

void sh_log(sh_level level, const char *format, ...) SH__PRINTF(2);
void sh_log_fields(sh_level level, const char *message, const sh_pair *fields, size_t count);

// ---- JSON, such as a server's answer

typedef enum { SH_JSON_NULL, SH_JSON_BOOL, SH_JSON_NUMBER, SH_JSON_STRING, SH_JSON_ARRAY, SH_JSON_OBJECT } sh_json_type;

typedef struct sh_json {
    sh_json_type type;
    sh_bytes key;  // of an object's member
    sh_bytes text; // a string's value, or a number, true or false as written. A NUL follows it and the key
    size_t count;  // of elements or members, which are `first` and each one's `next`
    const struct sh_json *first, *next;
} sh_json;

// Fails with NULL, also beyond 256 levels. It does not check that strings are UTF-8.
const sh_json *sh_json_parse(const char *text, size_t size);
// These take NULL too, and give NULL, "" or 0 for what is absent.
const sh_json *sh_json_get(const sh_json *object, const char *key);
const char *sh_json_text(const sh_json *value);
int64_t sh_json_int(const sh_json *value);

// ---- Schemas

typedef enum {
    SH_BOOLEAN = 1, SH_INT16, SH_INT32, SH_INT64, SH_FLOAT32, SH_FLOAT64, SH_DECIMAL, SH_VARCHAR, SH_BYTEA, SH_JSONB,
    SH_DATE, SH_TIME, SH_TIMESTAMP, SH_TIMESTAMPTZ, SH_INTERVAL, SH_SERIAL, SH_INT256, SH_LIST, SH_STRUCT, SH_MAP,
    SH_VECTOR, SH_VARIANT,
} sh_type;

typedef struct sh_field {
    const char *name;
    sh_type type;
    const struct sh_field *fields; // a struct's; the element of a list or a vector; a map's struct of key and value
    size_t field_count;
    uint32_t dimension; // of a vector
} sh_field;

typedef struct {
    const sh_field *columns;
    size_t column_count;
    const uint32_t *key; // positions of columns
    size_t key_count;
} sh_schema;

const char *sh_type_name(sh_type type);
// Returns a column's position, or -1.
int sh_find_column(const sh_schema *schema, const char *name);
// A schema as JSON, to keep in a stage's metadata.
void sh_append_schema(sh_buffer *buffer, const sh_schema *schema);
SH__CHECKED int sh_schema_load(sh_schema *schema, const sh_json *json);

// ---- Batches

typedef enum { SH_INSERT = 1, SH_DELETE, SH_UPDATE_INSERT, SH_UPDATE_DELETE } sh_op;

// A column has a slot for each row. Read it with the functions below; a unit test can fill one in by hand.
typedef struct sh_column {
    const sh_field *field;
    uint32_t slots;
    const uint8_t *present, *unchanged; // bitmaps, or NULL
    const uint32_t *offsets;
    const void *data;
    const struct sh_column *children; // one for each of field->fields. A struct's have the same slots
} sh_column;

typedef struct {
    const sh_schema *schema;
    uint32_t rows, bucket;
    const uint8_t *ops; // an sh_op for each row
    const sh_column *columns;
    sh_bytes bytes; // the whole batch, which can be stored and loaded again
} sh_batch;

// Checks a laid-out batch, which must start at a multiple of 8. The batch points to the bytes and the schema.
SH__CHECKED int sh_batch_load(sh_batch *batch, const sh_schema *schema, const void *bytes, size_t size);

typedef struct { int64_t seconds; uint32_t nanos; } sh_timestamp;
typedef struct { int32_t months, days; int64_t micros; } sh_interval;
typedef struct { uint64_t words[4]; } sh_int256; // two's complement, the lowest word first
typedef struct { uint32_t from, to; } sh_range;

enum { SH__BYTES = -1, SH__ELEMENTS = -2 };

static inline int sh__width(sh_type type) {
    switch (type) {
    case SH_BOOLEAN: return 1;
    case SH_INT16: return 2;
    case SH_INT32: case SH_FLOAT32: case SH_DATE: return 4;
    case SH_INT64: case SH_FLOAT64: case SH_TIME: case SH_TIMESTAMPTZ: case SH_SERIAL: return 8;
    case SH_TIMESTAMP: case SH_INTERVAL: return 16;
    case SH_INT256: return 32;
    case SH_LIST: case SH_MAP: case SH_VECTOR: return SH__ELEMENTS;
    case SH_STRUCT: return 0;
    default: return SH__BYTES;
    }
}

static inline bool sh_removes(const sh_batch *batch, uint32_t row) {
    assert(row < batch->rows);
    return batch->ops[row] == SH_DELETE || batch->ops[row] == SH_UPDATE_DELETE;
}

static inline bool sh_is_null(const sh_column *c, uint32_t slot) {
    assert(slot < c->slots);
    return c->present && !(c->present[slot / 8] >> slot % 8 & 1);
}

// Whether an update left the value out. Such a slot is NULL too.
static inline bool sh_is_unchanged(const sh_column *c, uint32_t slot) {
    assert(slot < c->slots);
    return c->unchanged && c->unchanged[slot / 8] >> slot % 8 & 1;
}

// The value of a NULL means nothing. Asking a column for another type fails an assertion.
static inline bool sh_get_bool(const sh_column *c, uint32_t slot) {
    assert(slot < c->slots && c->field->type == SH_BOOLEAN);
    return ((const uint8_t *)c->data)[slot] != 0;
}

// For int16, int32, int64 and serial; date (days since 1970), time (nanoseconds) and timestamptz (microseconds).
static inline int64_t sh_get_int(const sh_column *c, uint32_t slot) {
    sh_type type = c->field->type;
    assert(slot < c->slots);
    if (type == SH_INT16) return ((const int16_t *)c->data)[slot];
    if (type == SH_INT32 || type == SH_DATE) return ((const int32_t *)c->data)[slot];
    assert(type == SH_INT64 || type == SH_SERIAL || type == SH_TIME || type == SH_TIMESTAMPTZ);
    return ((const int64_t *)c->data)[slot];
}

// For float32 and float64.
static inline double sh_get_float(const sh_column *c, uint32_t slot) {
    assert(slot < c->slots && (c->field->type == SH_FLOAT32 || c->field->type == SH_FLOAT64));
    return c->field->type == SH_FLOAT32 ? (double)((const float *)c->data)[slot] : ((const double *)c->data)[slot];
}

// For decimal (as text), varchar, bytea, jsonb and variant. No NUL follows the bytes.
static inline sh_bytes sh_get_bytes(const sh_column *c, uint32_t slot) {
    assert(slot < c->slots && sh__width(c->field->type) == SH__BYTES);
    return (sh_bytes){(const char *)c->data + c->offsets[slot], c->offsets[slot + 1] - c->offsets[slot]};
}

static inline sh_timestamp sh_get_timestamp(const sh_column *c, uint32_t slot) {
    assert(slot < c->slots && c->field->type == SH_TIMESTAMP);
    return ((const sh_timestamp *)c->data)[slot];
}

static inline sh_interval sh_get_interval(const sh_column *c, uint32_t slot) {
    assert(slot < c->slots && c->field->type == SH_INTERVAL);
    return ((const sh_interval *)c->data)[slot];
}

static inline sh_int256 sh_get_int256(const sh_column *c, uint32_t slot) {
    assert(slot < c->slots && c->field->type == SH_INT256);
    return ((const sh_int256 *)c->data)[slot];
}

// For list, map and vector: slots of children[0], without `to`.
static inline sh_range sh_get_elements(const sh_column *c, uint32_t slot) {
    assert(slot < c->slots && sh__width(c->field->type) == SH__ELEMENTS);
    return (sh_range){c->offsets[slot], c->offsets[slot + 1]};
}

// Returns 1 or -1 for an infinite date, timestamp or timestamptz, and otherwise 0.
static inline int sh_infinity(const sh_column *c, uint32_t slot) {
    sh_type type = c->field->type;
    if (type != SH_DATE && type != SH_TIMESTAMP && type != SH_TIMESTAMPTZ) return 0;
    int64_t value = type == SH_TIMESTAMP ? sh_get_timestamp(c, slot).seconds : sh_get_int(c, slot);
    int64_t highest = type == SH_DATE ? INT32_MAX : INT64_MAX;
    return (value == highest) - (value == -highest - 1);
}

// Reports a row that the target cannot hold, in `write`, `barrier` or `commit`. On 0 the host has set it
// aside, so go on without it. The column may be NULL.
SH__CHECKED int sh_reject(const sh_batch *batch, uint32_t row, const char *column, const char *format, ...) SH__PRINTF(4);

// ---- The connector

typedef enum { SH_APPEND_ONLY, SH_UPSERT, SH_RETRACT } sh_sink_type;
typedef enum { SH_EITHER_MODE, SH_LOCAL, SH_COORDINATED } sh_mode;
typedef enum { SH_NO_ROLE, SH_WRITER, SH_COORDINATOR } sh_role;

// In this and the other messages, absent text is "".
typedef struct {
    const char *name, *database;
    sh_sink_type type;
    sh_schema schema;
    const sh_pair *properties;
    size_t property_count;
    sh_mode mode; // SH_EITHER_MODE if each epoch chooses
    sh_role role;
    const char *timeline; // scopes every marker at the target
    uint64_t generation;  // rises with each coordinator. One with 0 will only abort, and must fence no one
} sh_sink;

// The host has applied the manifest's defaults and checks. An absent property gives NULL, 0 or false.
const char *sh_property(const sh_sink *sink, const char *name);
int64_t sh_property_int(const sh_sink *sink, const char *name); // also a duration in milliseconds, and a size in bytes
bool sh_property_bool(const sh_sink *sink, const char *name);

typedef struct {
    bool truncate;
    const char *const *drop;
    size_t drop_count;
    sh_schema add;
    const sh_pair *defaults; // what the rows so far have in the new columns, as Postgres writes it
    size_t default_count;
    const sh_batch *default_row; // the same as one row of `add`, or NULL if all are NULL
} sh_alteration;

typedef struct {
    uint64_t number;   // the span's first in `begin_epoch`, the checkpoint's in `barrier`
    const char *stage; // 32 hex digits, new for each writer, epoch and attempt
    sh_mode mode;
    const sh_alteration *alter; // or NULL
} sh_epoch;

typedef struct { const char *id; uint64_t epoch; sh_bytes metadata; } sh_stage;

typedef struct {
    uint64_t epoch;
    const char *attempt;
    const sh_stage *stages; // sorted by epoch
    size_t stage_count;
} sh_commit;

typedef struct {
    const char *const *stages;
    size_t stage_count;
    bool timeline; // the sink is gone for good, so remove its markers too
} sh_abort;

// Replies start zeroed, and are read after the callback has returned: point them at nothing on its stack.
typedef struct {
    const sh_schema *schema; // NULL if the target does not exist yet, or has no columns of its own
    const char *id;
    const char *const *refers_to;
    size_t refers_to_count;
} sh_described;

typedef struct {
    bool changelog;            // pass on every change
    const uint32_t *bucket_by; // all rows of a batch are equal in these columns
    size_t bucket_by_count;
    const char *bucketing; // or they are equal by the callback `bucket`, whose rule this names
    bool disposable;       // the host may drop this writer between epochs
    uint32_t idle_ms;      // how often to call `idle`
} sh_opened;

typedef struct { const char *attempt; } sh_committed; // the earlier call that applied this commit, if one did

// What `write` may return in place of 0: every row so far is durable and visible.
enum { SH_DURABLE = 2 };

// Each callback returns 0 for success. Only `write` is required, and for exactly-once also `barrier`,
// `commit` and `abort`. An instance serves one validation, writer or coordinator, so state can be static.
typedef struct {
    int (*validate)(const sh_sink *sink);
    int (*describe)(const sh_sink *sink, sh_described *reply);
    int (*read)(const sh_sink *sink); // prints the target's rows to stdout, for `sinkhost plugin test`
    int (*open)(const sh_sink *sink, sh_opened *reply);
    int (*begin_epoch)(const sh_epoch *epoch);
    int (*bucket)(const sh_batch *batch, uint32_t row, sh_buffer *key); // appends bytes that name the row's bucket
    int (*write)(const sh_batch *batch);
    int (*barrier)(const sh_epoch *epoch, sh_buffer *metadata); // may append metadata, which `commit` gets
    int (*commit)(const sh_commit *commit, sh_committed *reply);
    int (*abort)(const sh_abort *abort);
    int (*settle)(void);
    int (*idle)(void);
    int (*drop)(void);
} sh_connector;

// A connector defines this.
extern const sh_connector sinkhost_connector;

// ---- Sockets

typedef struct {
    const char *server_name;            // by default the address's host
    const char *verify;                 // "full" (default), "ca" or "none"
    const char *ca, *certificate, *key; // PEM text
    const char *const *alpn;
    size_t alpn_count;
} sh_tls;

typedef struct {
    const char *address; // HOST:PORT
    const sh_tls *tls;   // NULL for none
    int timeout_ms;      // becomes the socket's
    struct { int idle_s, interval_s, count; } keep_alive;
} sh_dial;

// A zeroed socket is closed. The timeout bounds each wait for the peer, and may be changed; 0 is none.
typedef struct { int fd, timeout_ms; } sh_socket;

typedef struct {
    const char *remote, *protocol;
    bool closed; // the peer has ended its side, though bytes may be unread
} sh_connection;

SH__CHECKED int sh_connect(sh_socket *socket, const sh_dial *dial);
SH__CHECKED int sh_start_tls(sh_socket *socket, const sh_tls *tls);
SH__CHECKED int sh_status(sh_socket *socket, sh_connection *connection);
// Sends all of the bytes; receives at least one, or 0 at the end. A timeout or a broken connection is SH_OUTCOME_UNKNOWN.
SH__CHECKED int sh_send(sh_socket *socket, const void *data, size_t size);
SH__CHECKED ptrdiff_t sh_receive(sh_socket *socket, void *into, size_t capacity);
void sh_close(sh_socket *socket);

// ---- Encoders. The ABI's page lists the values of each option; zero and NULL mean the default.

typedef struct sh_parquet_column {
    const char *name, *from, *type;
    int id, precision, scale, length;
    bool required;
    const struct sh_parquet_column *fields;
    size_t field_count;
} sh_parquet_column;

typedef struct {
    const sh_parquet_column *columns;
    size_t column_count;
    const char *op_field, *compression;
    int64_t row_group_bytes;
    int decimal_precision, decimal_scale;
} sh_parquet;

typedef struct {
    const sh_schema *schema;
    const char *format; // "json", "csv", "text" or "parquet"
    int fd;             // an open file that gets the output. Without one, call sh_encoder_read
    int64_t max_bytes;
    const uint32_t *columns;
    size_t column_count;
    const char *op_field, *date, *time, *timestamp, *timestamptz, *jsonb, *non_finite, *delimiter;
    bool header, sized;
    const sh_parquet *parquet;
} sh_encoding;

typedef struct { const char *column, *reason; } sh_rejection;

typedef struct {
    int id;
    int64_t size, values, nulls, nans;
    sh_bytes lower, upper; // `data` is NULL without a bound
} sh_statistics;

typedef struct {
    int64_t size, rows;
    const int64_t *row_groups;
    size_t row_group_count;
    const sh_statistics *columns;
    size_t column_count;
} sh_written;

// Returns a handle.
SH__CHECKED int sh_encoder_open(const sh_encoding *encoding);
// Returns how many of the rows from..to it took, which is all unless `max_bytes` is reached.
SH__CHECKED int sh_encoder_write(int encoder, const sh_batch *batch, uint32_t from, uint32_t to);
// Returns how many of them Parquet can hold, and unless that is all, says why not the next.
SH__CHECKED int sh_encoder_check(int encoder, const sh_batch *batch, uint32_t from, uint32_t to, sh_rejection *why);
// Ends a Parquet file, with metadata for its footer. `written` may be NULL.
SH__CHECKED int sh_encoder_finish(int encoder, const sh_pair *metadata, size_t count, sh_written *written);
int64_t sh_encoder_size(int encoder);
// Appends all output that is ready.
SH__CHECKED int sh_encoder_read(int encoder, sh_buffer *output);
int sh_encoder_close(int encoder);

// ---- Reading Parquet

// Fills `into` with that part of the file, and returns 0.
typedef int sh_fetch(void *context, int64_t offset, void *into, size_t size);
typedef struct sh_decoder sh_decoder;

// Fails with NULL. The schema and the context must last until it is closed.
sh_decoder *sh_decoder_open(const sh_schema *schema, int64_t file_size, sh_fetch *fetch, void *context);
// Returns 1 and a batch that lasts until the decoder is used again, or 0 at the end.
SH__CHECKED int sh_decoder_next(sh_decoder *decoder, sh_batch *batch);
void sh_decoder_close(sh_decoder *decoder);

// ---- Hashes and compression

typedef enum { SH_CRC32C = 1, SH_SHA256, SH_HMAC_SHA256 } sh_algorithm;
typedef enum { SH_GZIP = 1, SH_SNAPPY, SH_LZ4, SH_ZSTD } sh_codec;

// Returns the digest's length. Only HMAC has a key.
SH__CHECKED int sh_hash(sh_algorithm algorithm, const void *key, size_t key_size, const void *data, size_t size,
                        uint8_t digest[static 64]);
// Appends to a buffer that does not hold the data.
SH__CHECKED int sh_compress(sh_codec codec, const void *data, size_t size, sh_buffer *output);

#endif // SINKHOST_H

// ======== A connector's author need not read on.

#if defined(SINKHOST_IMPLEMENTATION) && !defined(SH__IMPLEMENTED)
#define SH__IMPLEMENTED

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

_Static_assert(sizeof(sh_timestamp) == 16 && sizeof(sh_interval) == 16, "values are read in place");

#define SH__COUNT(array) (sizeof(array) / sizeof *(array))
// Loops over an array or an object, with the variable `item`.
#define SH__EACH(parent) for (const sh_json *item = sh__first(parent); item; item = item->next)
// Appends the formatted arguments that follow the parameter `format`.
#define SH__APPEND_ARGUMENTS(buffer) \
    do { va_list list; va_start(list, format); sh__appendv(buffer, format, list); va_end(list); } while (0)

typedef union sh__block { union sh__block *older; max_align_t alignment; } sh__block;

static struct {
    sh__block *call, *instance; // allocations, by how long they last
    sh_buffer input, message, text, result, error, bytes;
    const char *kind; // of the error; NULL without one
    bool cut;         // a text of the call's input holds a NUL
    sh_sink sink;
} sh__;

// ---- Memory and text

static void *sh__have(void *memory) {
    if (memory) return memory;
    (void)fputs("out of memory\n", stderr);
    abort();
}

void *sh_alloc(size_t count, size_t size) {
    bool fits = !size || count <= (SIZE_MAX - sizeof(sh__block)) / size;
    sh__block *block = sh__have(fits ? calloc(1, sizeof(sh__block) + count * size) : NULL);
    block->older = sh__.call;
    sh__.call = block;
    return block + 1;
}

static void sh__free(sh__block **newest, const void *until) {
    while (*newest && *newest != until) {
        sh__block *older = (*newest)->older;
        free(*newest);
        *newest = older;
    }
}

// Takes the allocations since a mark away from the call, so that they outlast it.
static sh__block *sh__keep(void *mark) {
    sh__block *kept = sh__.call, **link = &kept;
    while (*link != mark) link = &(*link)->older;
    *link = NULL;
    sh__.call = mark;
    return kept;
}

void *sh_mark(void) { return sh__.call; }
void sh_release(void *mark) { sh__free(&sh__.call, mark); }

char *sh_reserve(sh_buffer *buffer, size_t more) {
    if (!buffer->data || more > buffer->capacity - buffer->size) {
        bool fits = more < SIZE_MAX / 2 && buffer->size < SIZE_MAX / 2 - more;
        size_t needed = buffer->size + more, grown = buffer->capacity + buffer->capacity / 2 + 64;
        buffer->capacity = needed > grown ? needed : grown;
        buffer->data = sh__have(fits ? realloc(buffer->data, buffer->capacity) : NULL);
    }
    return buffer->data + buffer->size;
}

void sh_append(sh_buffer *buffer, const void *data, size_t size) {
    char *room = sh_reserve(buffer, size);
    if (size) memcpy(room, data, size);
    buffer->size += size;
}

static void sh__put(sh_buffer *buffer, const char *text) { sh_append(buffer, text, strlen(text)); }

static sh_buffer *sh__emptied(sh_buffer *buffer) {
    buffer->size = 0;
    return buffer;
}

// Leaves a NUL after the text.
static void sh__appendv(sh_buffer *buffer, const char *format, va_list arguments) {
    for (size_t needed = 1;;) {
        va_list copy;
        va_copy(copy, arguments);
        char *at = sh_reserve(buffer, needed);
        size_t room = buffer->capacity - buffer->size;
        int size = vsnprintf(at, room, format, copy);
        va_end(copy);
        if (size < 0) abort();
        needed = (size_t)size + 1;
        if (needed <= room) {
            buffer->size += (size_t)size;
            return;
        }
    }
}

void sh_appendf(sh_buffer *buffer, const char *format, ...) { SH__APPEND_ARGUMENTS(buffer); }

static sh_bytes sh__copy(const char *text, size_t size) {
    return (sh_bytes){memcpy(sh_alloc(size + 1, 1), text, size), size};
}

char *sh_format(const char *format, ...) {
    SH__APPEND_ARGUMENTS(sh__emptied(&sh__.text));
    return memcpy(sh_alloc(sh__.text.size + 1, 1), sh__.text.data, sh__.text.size);
}

void sh_append_quoted(sh_buffer *buffer, const char *text, size_t size) {
    sh__put(buffer, "\"");
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)text[i] < ' ') {
            sh_appendf(buffer, "\\u%04x", (unsigned)text[i]);
            continue;
        }
        if (text[i] == '"' || text[i] == '\\') sh__put(buffer, "\\");
        sh_append(buffer, text + i, 1);
    }
    sh__put(buffer, "\"");
}

static const char sh__base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";

void sh_append_base64(sh_buffer *buffer, const void *data, size_t size) {
    const uint8_t *bytes = data;
    for (size_t i = 0; i < size; i += 3) {
        uint32_t bits = 0;
        char group[4];
        for (size_t j = 0; j < 3; j++) bits = bits << 8 | (i + j < size ? bytes[i + j] : 0U);
        for (size_t j = 0; j < 4; j++) group[j] = sh__base64[i + j <= size ? bits >> (18 - 6 * j) & 63 : 64];
        sh_append(buffer, group, 4);
    }
}

// The host writes nothing but valid base64.
static sh_bytes sh__from_base64(const sh_json *value) {
    const char *text = sh_json_text(value);
    uint8_t *bytes = sh_alloc(strlen(text) / 4 * 3 + 3, 1);
    size_t size = 0;
    for (uint32_t bits = 0, count = 0; *text && *text != '='; text++) {
        const char *digit = strchr(sh__base64, *text);
        bits = bits << 6 | (digit ? (uint32_t)(digit - sh__base64) : 0);
        if ((count += 6) >= 8) bytes[size++] = (uint8_t)(bits >> (count -= 8));
    }
    return (sh_bytes){(const char *)bytes, size};
}

// Returns the position of a name, or 0.
static size_t sh__lookup(const char *name, const char *const *names, size_t count) {
    while (--count && strcmp(names[count], name) != 0) continue;
    return count;
}

#define SH__LOOKUP(name, names) sh__lookup(name, names, SH__COUNT(names))

// ---- Errors

static const char *const sh__kinds[] = {"fatal", "invalid_config", "bad_data", "target_mismatch", "denied",
                                        "exhausted", "retryable", "outcome_unknown", "fenced"};

// The new message is made in `text`, since the old one may be among its arguments.
static int sh__record(sh_kind kind) {
    if (sh__.text.size > 65536) sh__.text.data[65536] = 0; // the host shows less, and refuses a huge reply
    sh_buffer old = sh__.error;
    sh__.error = sh__.text;
    sh__.text = old;
    sh__.kind = sh__kinds[(size_t)kind < SH__COUNT(sh__kinds) ? kind : SH_FATAL];
    return -1;
}

int sh_fail(sh_kind kind, const char *format, ...) {
    SH__APPEND_ARGUMENTS(sh__emptied(&sh__.text));
    return sh__record(kind);
}

int sh_fail_errno(const char *format, ...) {
    int cause = errno;
    SH__APPEND_ARGUMENTS(sh__emptied(&sh__.text));
    sh_appendf(&sh__.text, ": %s", strerror(cause));
    switch (cause) {
#ifdef ENOTCAPABLE
    case ENOTCAPABLE: return sh__record(SH_DENIED);
#endif
    case EACCES: case EPERM: case EROFS: case ENOTDIR: return sh__record(SH_TARGET_MISMATCH);
    case EMFILE: case ENFILE: case ENOMEM: return sh__record(SH_EXHAUSTED);
    case ENOSPC: case EDQUOT: return sh__record(SH_RETRYABLE);
    case ECONNRESET: case EPIPE: case ETIMEDOUT: return sh__record(SH_OUTCOME_UNKNOWN);
    default: return sh__record(SH_FATAL);
    }
}

sh_kind sh_error_kind(void) { return sh__.kind ? (sh_kind)SH__LOOKUP(sh__.kind, sh__kinds) : SH_FATAL; }
const char *sh_error_message(void) { return sh__.kind ? sh__.error.data : ""; }

// ---- Reading JSON

typedef struct { const char *at, *end; } sh__parser;

// Passes over the next character if it is one of these.
static bool sh__take(sh__parser *p, const char *characters) {
    if (p->at == p->end || !*p->at || !strchr(characters, *p->at)) return false;
    p->at++;
    return true;
}

static bool sh__take_all(sh__parser *p, const char *characters) {
    const char *start = p->at;
    while (sh__take(p, characters)) continue;
    return p->at > start;
}

static bool sh__take_word(sh__parser *p, const char *word) {
    size_t size = strlen(word);
    if ((size_t)(p->end - p->at) < size || memcmp(p->at, word, size) != 0) return false;
    p->at += size;
    return true;
}

static void sh__skip_space(sh__parser *p) { sh__take_all(p, " \t\r\n"); }

static bool sh__take_token(sh__parser *p, const char *token) {
    sh__skip_space(p);
    return sh__take(p, token);
}

static bool sh__take_number(sh__parser *p) {
    const char *digits = "0123456789";
    sh__take(p, "-");
    if (!sh__take(p, "0") && !sh__take_all(p, digits)) return false;
    if (sh__take(p, ".") && !sh__take_all(p, digits)) return false;
    if (!sh__take(p, "eE")) return true;
    sh__take(p, "+-");
    return sh__take_all(p, digits);
}

// Reads \uXXXX.
static bool sh__take_unit(sh__parser *p, uint32_t *unit) {
    char digits[5] = "";
    if (!sh__take_word(p, "\\u")) return false;
    for (int i = 0; i < 4; i++) {
        if (!sh__take(p, "0123456789abcdefABCDEF")) return false;
        digits[i] = p->at[-1];
    }
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    return true;
}

// Half of a surrogate pair becomes U+FFFD.
static bool sh__take_code_point(sh__parser *p, sh_buffer *out) {
    uint32_t code, low;
    if (!sh__take_unit(p, &code)) return false;
    sh__parser ahead = *p;
    if (code >> 10 == 0x36 && sh__take_unit(&ahead, &low) && low >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        *p = ahead;
    } else if (code >> 11 == 0x1b) {
        code = 0xfffd;
    }
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    uint8_t bytes[4] = {(uint8_t)(leads[more] | code >> 6 * more)};
    for (int i = 1; i <= more; i++) bytes[i] = (uint8_t)(0x80 | (code >> 6 * (more - i) & 63));
    sh_append(out, bytes, (size_t)more + 1);
    return true;
}

// Starts after the opening quote.
static bool sh__parse_string(sh__parser *p, sh_bytes *string) {
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (sh_buffer *out = sh__emptied(&sh__.text);;) {
        const char *start = p->at;
        while (p->at < p->end && *p->at != '"' && *p->at != '\\' && (unsigned char)*p->at >= ' ') p->at++;
        sh_append(out, start, (size_t)(p->at - start));
        if (sh__take(p, "\"")) {
            *string = sh__copy(out->data, out->size);
            return true;
        }
        sh__parser ahead = *p;
        if (sh__take(&ahead, "\\") && sh__take(&ahead, escapes)) {
            sh_append(out, &meanings[strchr(escapes, ahead.at[-1]) - escapes], 1);
            *p = ahead;
        } else if (!sh__take_code_point(p, out)) {
            return false;
        }
    }
}

static bool sh__parse_value(sh__parser *p, sh_json *value, int depth);

static bool sh__parse_items(sh__parser *p, sh_json *parent, const char *closer, int depth) {
    if (depth > 256) return false;
    if (sh__take_token(p, closer)) return true;
    const sh_json **link = &parent->first;
    do {
        sh_json *item = sh_alloc(1, sizeof *item);
        if (parent->type == SH_JSON_OBJECT &&
            !(sh__take_token(p, "\"") && sh__parse_string(p, &item->key) && sh__take_token(p, ":"))) return false;
        if (!sh__parse_value(p, item, depth)) return false;
        *link = item;
        link = &item->next;
        parent->count++;
    } while (sh__take_token(p, ","));
    return sh__take_token(p, closer);
}

static bool sh__parse_value(sh__parser *p, sh_json *value, int depth) {
    sh__skip_space(p);
    const char *start = p->at;
    value->text.data = "";
    if (sh__take(p, "[{")) {
        value->type = *start == '[' ? SH_JSON_ARRAY : SH_JSON_OBJECT;
        return sh__parse_items(p, value, *start == '[' ? "]" : "}", depth + 1);
    }
    if (sh__take(p, "\"")) {
        value->type = SH_JSON_STRING;
        return sh__parse_string(p, &value->text);
    }
    if (sh__take_word(p, "null")) return true;
    value->type = sh__take_word(p, "true") || sh__take_word(p, "false") ? SH_JSON_BOOL : SH_JSON_NUMBER;
    if (value->type == SH_JSON_NUMBER && !sh__take_number(p)) return false;
    value->text = sh__copy(start, (size_t)(p->at - start));
    return true;
}

const sh_json *sh_json_parse(const char *text, size_t size) {
    if (!size) text = "";
    sh__parser p = {text, text + size};
    sh_json *value = sh_alloc(1, sizeof *value);
    if (sh__parse_value(&p, value, 0)) {
        sh__skip_space(&p);
        if (p.at == p.end) return value;
    }
    sh_fail(SH_FATAL, "the JSON is not valid at byte %td", p.at - text);
    return NULL;
}

static const sh_json *sh__first(const sh_json *parent) { return parent ? parent->first : NULL; }

const sh_json *sh_json_get(const sh_json *object, const char *key) {
    size_t size = strlen(key);
    SH__EACH(object) {
        if (item->key.data && item->key.size == size && !memcmp(item->key.data, key, size)) return item;
    }
    return NULL;
}

const char *sh_json_text(const sh_json *value) { return value ? value->text.data : ""; }
int64_t sh_json_int(const sh_json *value) { return strtoll(sh_json_text(value), NULL, 10); }

// A name or a property that C would see only the start of must not pass for another.
static const char *sh__whole(sh_bytes text) {
    if (!text.data) return "";
    sh__.cut |= strlen(text.data) != text.size;
    return text.data;
}

static const char *sh__text(const sh_json *object, const char *key) {
    const sh_json *value = sh_json_get(object, key);
    return value ? sh__whole(value->text) : "";
}

static int64_t sh__int(const sh_json *object, const char *key) { return sh_json_int(sh_json_get(object, key)); }
static uint64_t sh__unsigned(const sh_json *object, const char *key) { return strtoull(sh__text(object, key), NULL, 10); }
static bool sh__bool(const sh_json *object, const char *key) { return !strcmp(sh__text(object, key), "true"); }

// Returns room for the items of an array or an object.
static void *sh__array(const sh_json *parent, size_t item_size, size_t *count) {
    *count = parent ? parent->count : 0;
    return sh_alloc(*count, item_size);
}

static const char *const *sh__texts(const sh_json *array, size_t *count) {
    const char **texts = sh__array(array, sizeof *texts, count), **next = texts;
    SH__EACH(array) *next++ = sh__whole(item->text);
    return texts;
}

static const sh_pair *sh__pairs(const sh_json *object, size_t *count) {
    sh_pair *pairs = sh__array(object, sizeof *pairs, count), *next = pairs;
    SH__EACH(object) *next++ = (sh_pair){sh__whole(item->key), sh__whole(item->text)};
    return pairs;
}

// ---- Writing JSON. A NULL key makes an array's element. Members that are NULL or 0 are left out.

static void sh__key(sh_buffer *out, const char *key) {
    if (!strchr("{[", out->data[out->size - 1])) sh__put(out, ",");
    if (!key) return;
    sh_append_quoted(out, key, strlen(key));
    sh__put(out, ":");
}

static void sh__put_raw(sh_buffer *out, const char *key, const char *json) {
    sh__key(out, key);
    sh__put(out, json);
}

static void sh__put_text(sh_buffer *out, const char *key, const char *text) {
    if (!text) return;
    sh__key(out, key);
    sh_append_quoted(out, text, strlen(text));
}

static void sh__put_int(sh_buffer *out, const char *key, int64_t value) {
    if (key && !value) return;
    sh__key(out, key);
    sh_appendf(out, "%lld", (long long)value);
}

static void sh__put_bool(sh_buffer *out, const char *key, bool value) {
    if (value) sh__put_raw(out, key, "true");
}

static void sh__put_texts(sh_buffer *out, const char *key, const char *const *texts, size_t count) {
    if (!count) return;
    sh__put_raw(out, key, "[");
    for (size_t i = 0; i < count; i++) sh__put_text(out, NULL, texts[i]);
    sh__put(out, "]");
}

static void sh__put_positions(sh_buffer *out, const char *key, const uint32_t *positions, size_t count) {
    if (!count) return;
    sh__put_raw(out, key, "[");
    for (size_t i = 0; i < count; i++) sh__put_int(out, NULL, positions[i]);
    sh__put(out, "]");
}

static void sh__put_schema(sh_buffer *out, const sh_schema *schema) {
    if (!schema) return;
    sh__key(out, "schema");
    sh_append_schema(out, schema);
}

// Starts the one message that is being written for the host.
static sh_buffer *sh__message(void) {
    sh__put(sh__emptied(&sh__.message), "{");
    return &sh__.message;
}

// ---- Imports

#ifdef __wasm__
#define SH__IMPORT(name) __attribute__((import_module("sinkhost"), import_name(#name))) sh__host_##name
void SH__IMPORT(reply)(const void *, size_t);
size_t SH__IMPORT(result)(void *, size_t);
void SH__IMPORT(log)(int, const void *, size_t);
int SH__IMPORT(net_connect)(const void *, size_t);
int SH__IMPORT(net_status)(int);
int SH__IMPORT(start_tls)(int, const void *, size_t);
int SH__IMPORT(encoder_open)(const void *, size_t);
int SH__IMPORT(encoder_write)(int, const void *, size_t, uint32_t, uint32_t);
int SH__IMPORT(encoder_check)(int, const void *, size_t, uint32_t, uint32_t);
int SH__IMPORT(encoder_finish)(int, const void *, size_t);
int64_t SH__IMPORT(encoder_size)(int);
int SH__IMPORT(encoder_read)(int, void *, size_t);
int SH__IMPORT(encoder_close)(int);
int SH__IMPORT(decoder_open)(const void *, size_t);
int SH__IMPORT(decoder_next)(int);
int SH__IMPORT(decoder_feed)(int, const void *, size_t);
int SH__IMPORT(decoder_close)(int);
int SH__IMPORT(hash)(int, const void *, size_t, const void *, size_t, void *);
int SH__IMPORT(compress)(int, const void *, size_t, void *, size_t);
int SH__IMPORT(reject_row)(const void *, size_t, uint32_t, const void *, size_t);
#define SH__CALL(name, ...) sh__checked(sh__host_##name(__VA_ARGS__))
#define SH__EXPORT(name) __attribute__((export_name(#name))) name
#else
// In a native build, logs go to stderr and whatever needs the host fails.
static void sh__host_reply(const void *data, size_t size) { (void)data, (void)size; }
static size_t sh__host_result(void *into, size_t capacity) { return (void)into, (void)capacity, 0; }
static void sh__host_log(int level, const char *text, size_t size) { (void)fprintf(stderr, "%d %.*s\n", level, (int)size, text); }
static int sh__no_host(const char *name, ...) { return sh_fail(SH_FATAL, "%s needs the host, which a native build lacks", name); }
#define SH__CALL(name, ...) sh__no_host(#name, __VA_ARGS__)
#define SH__EXPORT(name) name
#endif

static const sh_json *sh__result(void) {
    size_t size = sh__host_result(NULL, 0);
    sh__host_result(sh_reserve(&sh__.result, size), size);
    return sh_json_parse(sh__.result.data, size);
}

#ifdef __wasm__
static int64_t sh__checked(int64_t returned) {
    if (returned != -1) return returned;
    void *mark = sh_mark();
    const sh_json *error = sh__result();
    sh_fail((sh_kind)SH__LOOKUP(sh__text(error, "kind"), sh__kinds), "%s", sh__text(error, "message"));
    sh_release(mark);
    return -1;
}
#endif

void sh_log_fields(sh_level level, const char *message, const sh_pair *fields, size_t count) {
    sh_buffer *out = sh__message();
    sh__put_text(out, "msg", message);
    for (size_t i = 0; i < count; i++) sh__put_text(out, fields[i].name, fields[i].value);
    sh__put(out, "}");
    sh__host_log(level, out->data, out->size);
}

void sh_log(sh_level level, const char *format, ...) {
    SH__APPEND_ARGUMENTS(sh__emptied(&sh__.text));
    sh_log_fields(level, sh__.text.data, NULL, 0);
}

int sh_hash(sh_algorithm algorithm, const void *key, size_t key_size, const void *data, size_t size, uint8_t digest[static 64]) {
    return (int)SH__CALL(hash, (int)algorithm, key, key_size, data, size, digest);
}

int sh_compress(sh_codec codec, const void *data, size_t size, sh_buffer *output) {
    size_t room = size + size / 6 + 1024;
    int written = (int)SH__CALL(compress, (int)codec, data, size, sh_reserve(output, room), room);
    if (written < 0) return -1;
    output->size += (size_t)written;
    return 0;
}

int sh_reject(const sh_batch *batch, uint32_t row, const char *column, const char *format, ...) {
    SH__APPEND_ARGUMENTS(sh__emptied(&sh__.text));
    sh_buffer *out = sh__message();
    sh__put_text(out, "column", column);
    sh__put_text(out, "reason", sh__.text.data);
    if (batch->schema != &sh__.sink.schema) sh__put_schema(out, batch->schema);
    sh__put(out, "}");
    return (int)SH__CALL(reject_row, batch->bytes.data, batch->bytes.size, row, out->data, out->size);
}

// ---- Schemas

static const char *const sh__types[] = {
    "unknown", "boolean", "int16", "int32", "int64", "float32", "float64", "decimal", "varchar", "bytea", "jsonb", "date",
    "time", "timestamp", "timestamptz", "interval", "serial", "int256", "list", "struct", "map", "vector", "variant"};

const char *sh_type_name(sh_type type) { return sh__types[(size_t)type < SH__COUNT(sh__types) ? type : 0]; }

int sh_find_column(const sh_schema *schema, const char *name) {
    for (size_t i = 0; i < schema->column_count; i++) {
        if (!strcmp(schema->columns[i].name, name)) return (int)i;
    }
    return -1;
}

static void sh__put_fields(sh_buffer *out, const char *key, const sh_field *fields, size_t count) {
    if (!count) return;
    sh__put_raw(out, key, "[");
    for (const sh_field *field = fields; field < fields + count; field++) {
        sh__put_raw(out, NULL, "{");
        sh__put_text(out, "name", field->name);
        sh__put_text(out, "type", sh_type_name(field->type));
        sh__put_fields(out, "fields", field->fields, field->field_count);
        sh__put_int(out, "dimension", field->dimension);
        sh__put(out, "}");
    }
    sh__put(out, "]");
}

void sh_append_schema(sh_buffer *buffer, const sh_schema *schema) {
    sh__put(buffer, "{");
    sh__put_fields(buffer, "columns", schema->columns, schema->column_count);
    sh__put_positions(buffer, "key", schema->key, schema->key_count);
    sh__put(buffer, "}");
}

static int sh__load_fields(const sh_json *array, const sh_field **fields, size_t *count) {
    sh_field *field = sh__array(array, sizeof *field, count);
    *fields = field;
    SH__EACH(array) {
        const char *type = sh__text(item, "type");
        field->name = sh__text(item, "name");
        field->type = (sh_type)SH__LOOKUP(type, sh__types);
        field->dimension = (uint32_t)sh__int(item, "dimension");
        if (!field->type) return sh_fail(SH_INVALID_CONFIG, "\"%s\" has the type \"%s\", which this connector does not know", field->name, type);
        if (sh__load_fields(sh_json_get(item, "fields"), &field->fields, &field->field_count)) return -1;
        if (field->type != SH_STRUCT && field->field_count != (sh__width(field->type) == SH__ELEMENTS)) {
            return sh_fail(SH_FATAL, "the %s \"%s\" has %zu fields", type, field->name, field->field_count);
        }
        field++;
    }
    return 0;
}

int sh_schema_load(sh_schema *schema, const sh_json *json) {
    if (sh__load_fields(sh_json_get(json, "columns"), &schema->columns, &schema->column_count)) return -1;
    const sh_json *key = sh_json_get(json, "key");
    uint32_t *position = sh__array(key, sizeof *position, &schema->key_count);
    schema->key = position;
    SH__EACH(key) {
        if ((uint64_t)sh_json_int(item) >= schema->column_count) return sh_fail(SH_FATAL, "the key names a column that is not there");
        *position++ = (uint32_t)sh_json_int(item);
    }
    return 0;
}

// ---- Batches

typedef struct {
    const uint8_t *start;
    uint64_t size, node, node_size, nodes_left;
    bool damaged;
} sh__layout;

static uint32_t sh__word(const sh__layout *l, uint64_t at) {
    uint32_t word;
    memcpy(&word, l->start + at, sizeof word);
    return word;
}

// Returns the buffer whose position is in the word at `at`, or NULL if it is absent or out of bounds.
static const void *sh__part(sh__layout *l, uint64_t at, uint64_t size, bool required) {
    uint64_t position = sh__word(l, at);
    l->damaged |= position ? position % 8 || position + size > l->size : required;
    return position && !l->damaged ? l->start + position : NULL;
}

// Each of the fields must have at least `slots` slots.
static const sh_column *sh__load_columns(sh__layout *l, const sh_field *fields, size_t count, uint32_t slots) {
    sh_column *columns = count ? sh_alloc(count, sizeof *columns) : NULL;
    for (size_t i = 0; i < count; i++) {
        l->damaged |= !l->nodes_left--;
        if (l->damaged) break;
        uint64_t node = l->node, n = sh__word(l, node + 4), data_size = sh__word(l, node + 24);
        l->node += l->node_size;
        int width = sh__width(fields[i].type);
        sh_column *c = &columns[i];
        c->field = &fields[i];
        c->slots = (uint32_t)n;
        c->present = sh__part(l, node + 8, (n + 7) / 8, false);
        c->unchanged = sh__part(l, node + 12, (n + 7) / 8, false);
        c->offsets = sh__part(l, node + 16, 4 * (n + 1), width < 0 && n);
        c->data = sh__part(l, node + 20, data_size, data_size > 0);
        if (!c->data) c->data = l->start;
        uint32_t last = 0;
        for (uint64_t slot = 0; c->offsets && slot <= n; last = c->offsets[slot++]) l->damaged |= c->offsets[slot] < last;
        l->damaged |= sh__word(l, node) != fields[i].type || n < slots || (width > 0 && n * (uint64_t)width > data_size) ||
                      (width == SH__BYTES && last > data_size);
        c->children = sh__load_columns(l, fields[i].fields, fields[i].field_count, width == SH__ELEMENTS ? last : c->slots);
    }
    return columns;
}

int sh_batch_load(sh_batch *batch, const sh_schema *schema, const void *bytes, size_t size) {
    if (size < 32 || (uintptr_t)bytes % 8) return sh_fail(SH_FATAL, "a batch has at least 32 bytes and starts at a multiple of 8");
    sh__layout l = {.start = bytes};
    if (sh__word(&l, 4) != 1) return sh_fail(SH_FATAL, "the batch has the unknown layout version %u", (unsigned)sh__word(&l, 4));
    l.node = sh__word(&l, 0);
    l.size = sh__word(&l, 8);
    l.nodes_left = sh__word(&l, 24);
    l.node_size = sh__word(&l, 28);
    l.damaged = l.size > size || l.node < 32 || l.node_size < 32 || l.node + l.nodes_left * l.node_size > l.size;
    *batch = (sh_batch){.schema = schema, .rows = sh__word(&l, 12), .bucket = sh__word(&l, 16), .bytes = {bytes, (size_t)l.size}};
    batch->ops = sh__part(&l, 20, batch->rows, batch->rows > 0);
    for (uint32_t row = 0; batch->ops && row < batch->rows; row++) l.damaged |= batch->ops[row] < SH_INSERT || batch->ops[row] > SH_UPDATE_DELETE;
    batch->columns = sh__load_columns(&l, schema->columns, schema->column_count, batch->rows);
    return l.damaged || l.nodes_left ? sh_fail(SH_FATAL, "the batch is damaged, or has another schema") : 0;
}

// ---- Sockets

// An error in errno: the host knows more, such as a TLS alert. A refused certificate will not pass by itself.
static int sh__broken(sh_socket *socket, const char *action) {
    int cause = errno;
    if (cause != ECONNRESET && cause != EPIPE) return sh_fail_errno("%s", action);
    if (SH__CALL(net_status, socket->fd) >= 0) return sh_fail(SH_OUTCOME_UNKNOWN, "%s: %s", action, strerror(cause));
    return sh_fail(sh_error_kind() == SH_INVALID_CONFIG ? SH_INVALID_CONFIG : SH_OUTCOME_UNKNOWN, "%s: %s", action, sh_error_message());
}

static int sh__wait(const sh_socket *socket, short event, sh_kind on_timeout, const char *action) {
    struct pollfd watched = {.fd = socket->fd, .events = event};
    int ready = poll(&watched, 1, socket->timeout_ms > 0 ? socket->timeout_ms : -1);
    if (ready < 0) return sh_fail_errno("%s", action);
    return ready ? 0 : sh_fail(on_timeout, "%s: timed out after %d ms", action, socket->timeout_ms);
}

static int sh__await_connection(const sh_socket *socket, const char *action) {
    int64_t status = 0;
    while (!status) status = sh__wait(socket, POLLOUT, SH_RETRYABLE, action) ? -1 : SH__CALL(net_status, socket->fd);
    return status < 0 ? -1 : 0;
}

// A zeroed socket must not be taken for standard input.
static int sh__check_open(const sh_socket *socket) { return socket->fd > 0 ? 0 : sh_fail(SH_FATAL, "the socket is closed"); }

static void sh__finish_tls(sh_buffer *out, const sh_tls *tls) {
    sh__put_text(out, "server_name", tls->server_name);
    sh__put_text(out, "verify", tls->verify);
    sh__put_text(out, "ca", tls->ca);
    sh__put_text(out, "certificate", tls->certificate);
    sh__put_text(out, "key", tls->key);
    sh__put_texts(out, "alpn", tls->alpn, tls->alpn_count);
    sh__put(out, "}");
}

int sh_connect(sh_socket *socket, const sh_dial *dial) {
    sh_buffer *out = sh__message();
    sh__put_text(out, "address", dial->address);
    if (dial->tls) {
        sh__put_raw(out, "tls", "{");
        sh__finish_tls(out, dial->tls);
    }
    if (dial->keep_alive.idle_s || dial->keep_alive.interval_s || dial->keep_alive.count) {
        sh__put_raw(out, "keep_alive", "{");
        sh__put_int(out, "idle_s", dial->keep_alive.idle_s);
        sh__put_int(out, "interval_s", dial->keep_alive.interval_s);
        sh__put_int(out, "count", dial->keep_alive.count);
        sh__put(out, "}");
    }
    sh__put(out, "}");
    *socket = (sh_socket){.fd = (int)SH__CALL(net_connect, out->data, out->size), .timeout_ms = dial->timeout_ms};
    if (socket->fd > 0 && !sh__await_connection(socket, sh_format("connecting to %s", dial->address))) return 0;
    sh_close(socket);
    return -1;
}

int sh_start_tls(sh_socket *socket, const sh_tls *tls) {
    sh_buffer *out = sh__message();
    sh__finish_tls(out, tls);
    if (sh__check_open(socket) || SH__CALL(start_tls, socket->fd, out->data, out->size) < 0) return -1;
    return sh__await_connection(socket, "starting TLS");
}

int sh_status(sh_socket *socket, sh_connection *connection) {
    int64_t status = sh__check_open(socket) ? -1 : SH__CALL(net_status, socket->fd);
    const sh_json *json = status > 0 ? sh__result() : NULL;
    *connection = (sh_connection){sh__text(json, "remote"), sh__text(json, "protocol"), sh__bool(json, "closed")};
    return status < 0 ? -1 : 0;
}

int sh_send(sh_socket *socket, const void *data, size_t size) {
    if (sh__check_open(socket)) return -1;
    for (size_t sent = 0; sent < size;) {
        ssize_t n = write(socket->fd, (const char *)data + sent, size - sent);
        if (n >= 0) sent += (size_t)n;
        else if (errno != EAGAIN) return sh__broken(socket, "sending");
        else if (sh__wait(socket, POLLOUT, SH_OUTCOME_UNKNOWN, "sending")) return -1;
    }
    return 0;
}

ptrdiff_t sh_receive(sh_socket *socket, void *into, size_t capacity) {
    if (sh__check_open(socket)) return -1;
    for (;;) {
        ssize_t n = read(socket->fd, into, capacity);
        if (n >= 0) return n;
        if (errno != EAGAIN) return sh__broken(socket, "receiving");
        if (sh__wait(socket, POLLIN, SH_OUTCOME_UNKNOWN, "receiving")) return -1;
    }
}

void sh_close(sh_socket *socket) {
    if (socket->fd > 0) close(socket->fd);
    socket->fd = 0;
}

// ---- Encoders

static void sh__put_parquet_columns(sh_buffer *out, const char *key, const sh_parquet_column *columns, size_t count) {
    if (!count) return;
    sh__put_raw(out, key, "[");
    for (const sh_parquet_column *c = columns; c < columns + count; c++) {
        sh__put_raw(out, NULL, "{");
        sh__put_text(out, "name", c->name);
        sh__put_text(out, "from", c->from);
        sh__put_text(out, "type", c->type);
        sh__put_int(out, "id", c->id);
        sh__put_int(out, "precision", c->precision);
        sh__put_int(out, "scale", c->scale);
        sh__put_int(out, "length", c->length);
        sh__put_bool(out, "required", c->required);
        sh__put_parquet_columns(out, "fields", c->fields, c->field_count);
        sh__put(out, "}");
    }
    sh__put(out, "]");
}

static void sh__put_parquet(sh_buffer *out, const sh_parquet *parquet) {
    if (!parquet) return;
    sh__put_raw(out, "parquet", "{");
    sh__put_parquet_columns(out, "columns", parquet->columns, parquet->column_count);
    sh__put_text(out, "op_field", parquet->op_field);
    sh__put_text(out, "compression", parquet->compression);
    sh__put_int(out, "row_group_bytes", parquet->row_group_bytes);
    sh__put_int(out, "decimal_precision", parquet->decimal_precision);
    sh__put_int(out, "decimal_scale", parquet->decimal_scale);
    sh__put(out, "}");
}

int sh_encoder_open(const sh_encoding *encoding) {
    sh_buffer *out = sh__message();
    sh__put_schema(out, encoding->schema);
    sh__put_text(out, "format", encoding->format);
    sh__put_int(out, "fd", encoding->fd);
    sh__put_int(out, "max_bytes", encoding->max_bytes);
    sh__put_positions(out, "columns", encoding->columns, encoding->column_count);
    sh__put_text(out, "op_field", encoding->op_field);
    sh__put_text(out, "date", encoding->date);
    sh__put_text(out, "time", encoding->time);
    sh__put_text(out, "timestamp", encoding->timestamp);
    sh__put_text(out, "timestamptz", encoding->timestamptz);
    sh__put_text(out, "jsonb", encoding->jsonb);
    sh__put_text(out, "non_finite", encoding->non_finite);
    sh__put_text(out, "delimiter", encoding->delimiter);
    sh__put_bool(out, "header", encoding->header);
    sh__put_bool(out, "sized", encoding->sized);
    sh__put_parquet(out, encoding->parquet);
    sh__put(out, "}");
    return (int)SH__CALL(encoder_open, out->data, out->size);
}

int sh_encoder_write(int encoder, const sh_batch *batch, uint32_t from, uint32_t to) {
    return (int)SH__CALL(encoder_write, encoder, batch->bytes.data, batch->bytes.size, from, to);
}

int sh_encoder_check(int encoder, const sh_batch *batch, uint32_t from, uint32_t to, sh_rejection *why) {
    int fit = (int)SH__CALL(encoder_check, encoder, batch->bytes.data, batch->bytes.size, from, to);
    const sh_json *json = fit >= 0 && (uint32_t)fit < to - from ? sh__result() : NULL;
    *why = (sh_rejection){sh__text(json, "column"), sh__text(json, "reason")};
    return fit;
}

static sh_bytes sh__bound(const sh_json *value) { return value ? sh__from_base64(value) : (sh_bytes){NULL, 0}; }

int sh_encoder_finish(int encoder, const sh_pair *metadata, size_t count, sh_written *written) {
    sh_buffer *out = sh__message();
    sh__put_raw(out, "metadata", "{");
    for (size_t i = 0; i < count; i++) sh__put_text(out, metadata[i].name, metadata[i].value);
    sh__put(out, "}}");
    if (SH__CALL(encoder_finish, encoder, out->data, out->size) < 0) return -1;
    if (!written) return 0;
    const sh_json *json = sh__result(), *groups = sh_json_get(json, "row_groups"), *columns = sh_json_get(json, "columns");
    *written = (sh_written){.size = sh__int(json, "size"), .rows = sh__int(json, "rows")};
    int64_t *group = sh__array(groups, sizeof *group, &written->row_group_count);
    sh_statistics *column = sh__array(columns, sizeof *column, &written->column_count);
    written->row_groups = group;
    written->columns = column;
    SH__EACH(groups) *group++ = sh_json_int(item);
    SH__EACH(columns) {
        *column++ = (sh_statistics){(int)sh__int(item, "id"), sh__int(item, "size"), sh__int(item, "values"), sh__int(item, "nulls"),
                                    sh__int(item, "nans"), sh__bound(sh_json_get(item, "lower")), sh__bound(sh_json_get(item, "upper"))};
    }
    return json ? 0 : -1;
}

int64_t sh_encoder_size(int encoder) { return SH__CALL(encoder_size, encoder); }
int sh_encoder_close(int encoder) { return (int)SH__CALL(encoder_close, encoder); }

int sh_encoder_read(int encoder, sh_buffer *output) {
    for (;;) {
        char *room = sh_reserve(output, 4096);
        int copied = (int)SH__CALL(encoder_read, encoder, room, output->capacity - output->size);
        if (copied <= 0) return copied;
        output->size += (size_t)copied;
    }
}

// ---- Reading Parquet

struct sh_decoder {
    int handle;
    const sh_schema *schema;
    sh_fetch *fetch;
    void *context;
    sh_buffer bytes;    // a part of the file, or the last batch
    sh__block *columns; // of the last batch
};

sh_decoder *sh_decoder_open(const sh_schema *schema, int64_t file_size, sh_fetch *fetch, void *context) {
    sh_buffer *out = sh__message();
    sh__put_text(out, "format", "parquet");
    sh__put_int(out, "size", file_size);
    sh__put_schema(out, schema);
    sh__put(out, "}");
    int handle = (int)SH__CALL(decoder_open, out->data, out->size);
    if (handle < 0) return NULL;
    sh_decoder *decoder = sh__have(malloc(sizeof *decoder));
    *decoder = (sh_decoder){.handle = handle, .schema = schema, .fetch = fetch, .context = context};
    return decoder;
}

static int sh__feed(sh_decoder *decoder) {
    void *mark = sh_mark();
    const sh_json *wanted = sh__result();
    int64_t offset = sh__int(wanted, "offset"), length = sh__int(wanted, "length");
    sh_release(mark);
    size_t size = length < 8 << 20 ? (size_t)length : 8 << 20;
    if (decoder->fetch(decoder->context, offset, sh_reserve(&decoder->bytes, size), size)) return -1;
    return (int)SH__CALL(decoder_feed, decoder->handle, decoder->bytes.data, size);
}

int sh_decoder_next(sh_decoder *decoder, sh_batch *batch) {
    sh__free(&decoder->columns, NULL);
    int size;
    while ((size = (int)SH__CALL(decoder_next, decoder->handle)) == -2) {
        if (sh__feed(decoder)) return -1;
    }
    if (size <= 0) return size;
    sh__host_result(sh_reserve(&decoder->bytes, (size_t)size), (size_t)size);
    void *mark = sh_mark();
    int failed = sh_batch_load(batch, decoder->schema, decoder->bytes.data, (size_t)size);
    decoder->columns = sh__keep(mark);
    return failed ? -1 : 1;
}

void sh_decoder_close(sh_decoder *decoder) {
    if (!decoder) return;
    (void)SH__CALL(decoder_close, decoder->handle);
    sh__free(&decoder->columns, NULL);
    free(decoder->bytes.data);
    free(decoder);
}

// ---- Messages

static const char *const sh__modes[] = {"", "local", "coordinated"};

const char *sh_property(const sh_sink *sink, const char *name) {
    for (size_t i = 0; i < sink->property_count; i++) {
        if (!strcmp(sink->properties[i].name, name)) return sink->properties[i].value;
    }
    return NULL;
}

int64_t sh_property_int(const sh_sink *sink, const char *name) {
    const char *value = sh_property(sink, name);
    return value ? strtoll(value, NULL, 10) : 0;
}

bool sh_property_bool(const sh_sink *sink, const char *name) {
    const char *value = sh_property(sink, name);
    return value && !strcmp(value, "true");
}

static int sh__check_whole(void) {
    return sh__.cut ? sh_fail(SH_INVALID_CONFIG, "a name, a property or a default holds the character NUL, which this connector cannot take") : 0;
}

static int sh__load_sink(sh_sink *sink, const char *input, size_t size) {
    static const char *const types[] = {"append-only", "upsert", "retract"}, *const roles[] = {"", "writer", "coordinator"};
    const sh_json *json = sh_json_parse(input, size);
    if (!json || sh_schema_load(&sink->schema, sh_json_get(json, "schema"))) return -1;
    sink->name = sh__text(json, "name");
    sink->database = sh__text(json, "database");
    sink->type = (sh_sink_type)SH__LOOKUP(sh__text(json, "type"), types);
    sink->properties = sh__pairs(sh_json_get(json, "properties"), &sink->property_count);
    sink->mode = (sh_mode)SH__LOOKUP(sh__text(json, "mode"), sh__modes);
    sink->role = (sh_role)SH__LOOKUP(sh__text(json, "role"), roles);
    sink->timeline = sh__text(json, "timeline");
    sink->generation = sh__unsigned(json, "generation");
    return sh__check_whole();
}

static int sh__load_alteration(sh_alteration *alter, const sh_json *json) {
    alter->truncate = sh__bool(json, "truncate");
    alter->drop = sh__texts(sh_json_get(json, "drop"), &alter->drop_count);
    alter->defaults = sh__pairs(sh_json_get(json, "defaults"), &alter->default_count);
    if (sh__load_fields(sh_json_get(json, "add"), &alter->add.columns, &alter->add.column_count) || sh__check_whole()) return -1;
    sh_bytes row = sh__from_base64(sh_json_get(json, "default_row"));
    if (!row.size) return 0;
    sh_batch *batch = sh_alloc(1, sizeof *batch);
    alter->default_row = batch;
    return sh_batch_load(batch, &alter->add, row.data, row.size);
}

static int sh__load_epoch(sh_epoch *epoch, const char *input, size_t size) {
    const sh_json *json = sh_json_parse(input, size), *alter = sh_json_get(json, "alter");
    if (!json) return -1;
    sh_alteration *alteration = alter && alter->type == SH_JSON_OBJECT ? sh_alloc(1, sizeof *alteration) : NULL;
    *epoch = (sh_epoch){sh__unsigned(json, "epoch"), sh__text(json, "stage"), (sh_mode)SH__LOOKUP(sh__text(json, "mode"), sh__modes), alteration};
    return alteration ? sh__load_alteration(alteration, alter) : 0;
}

// ---- Exports

static int sh__missing(const char *callback) { return sh_fail(SH_FATAL, "the connector has no callback `%s`", callback); }

static void sh__reply(sh_buffer *out) {
    sh__put(out, "}");
    sh__host_reply(out->data, out->size);
}

// Ends an export: replies with the error if there is one, and frees what the call was handed.
static int sh__end(int failed) {
    (void)fflush(stdout);
    if (failed) {
        if (!*sh_error_message()) sh_fail(sh_error_kind(), "a callback returned %d without saying why through sh_fail", failed);
        sh_buffer *out = sh__message();
        sh__put_text(out, "kind", sh__.kind);
        sh__put_text(out, "message", sh__.error.data);
        sh__reply(out);
    }
    sh_release(NULL);
    sh__.kind = NULL;
    sh__.cut = false;
    return failed != 0;
}

void *SH__EXPORT(sink_buffer)(size_t size) {
    free(sh__.input.data); // realloc would copy it
    sh__.input = (sh_buffer){0};
    return sh_reserve(&sh__.input, size);
}

int SH__EXPORT(sink_validate)(const char *input, size_t size) {
    sh_sink sink;
    if (sh__load_sink(&sink, input, size)) return sh__end(-1);
    return sh__end(sinkhost_connector.validate ? sinkhost_connector.validate(&sink) : 0);
}

int SH__EXPORT(sink_describe)(const char *input, size_t size) {
    sh_sink sink;
    sh_described reply = {0};
    if (!sinkhost_connector.describe) return 0;
    if (sh__load_sink(&sink, input, size) || sinkhost_connector.describe(&sink, &reply)) return sh__end(-1);
    sh_buffer *out = sh__message();
    sh__put_schema(out, reply.schema);
    sh__put_text(out, "id", reply.id);
    sh__put_texts(out, "refers_to", reply.refers_to, reply.refers_to_count);
    sh__reply(out);
    return sh__end(0);
}

int SH__EXPORT(sink_read)(const char *input, size_t size) {
    sh_sink sink;
    if (!sinkhost_connector.read) {
        sh__missing("read");
        sh__.kind = "unsupported";
        return sh__end(-1);
    }
    if (sh__load_sink(&sink, input, size) || sinkhost_connector.read(&sink)) return sh__end(-1);
    return sh__end(fflush(stdout) || ferror(stdout) ? sh_fail_errno("printing rows") : 0);
}

int SH__EXPORT(sink_open)(const char *input, size_t size) {
    sh_opened reply = {0};
    sh__free(&sh__.instance, NULL);
    if (sh__load_sink(&sh__.sink, input, size)) return sh__end(-1);
    sh__.instance = sh__keep(NULL);
    if (sinkhost_connector.open && sinkhost_connector.open(&sh__.sink, &reply)) return sh__end(-1);
    if (reply.bucketing && !sinkhost_connector.bucket) return sh__end(sh__missing("bucket"));
    sh_buffer *out = sh__message();
    sh__put_bool(out, "changelog", reply.changelog);
    sh__put_positions(out, "bucket_by", reply.bucket_by, reply.bucket_by_count);
    sh__put_text(out, "bucketing", reply.bucketing);
    sh__put_bool(out, "disposable", reply.disposable);
    sh__put_int(out, "idle_ms", reply.idle_ms);
    sh__reply(out);
    return sh__end(0);
}

int SH__EXPORT(sink_begin_epoch)(const char *input, size_t size) {
    sh_epoch epoch;
    if (sh__load_epoch(&epoch, input, size)) return sh__end(-1);
    return sh__end(sinkhost_connector.begin_epoch ? sinkhost_connector.begin_epoch(&epoch) : 0);
}

// Appends a run for each span of rows with one key.
static int sh__find_runs(const sh_batch *batch, sh_buffer *runs, sh_buffer *key) {
    struct { uint32_t rows, size; } run = {0};
    for (uint32_t row = 0; row < batch->rows; row++) {
        uint8_t digest[64];
        void *mark = sh_mark();
        if (sinkhost_connector.bucket(batch, row, sh__emptied(key))) return -1;
        sh_release(mark);
        if (key->size > 128) {
            if (sh_hash(SH_SHA256, NULL, 0, key->data, key->size, digest) < 0) return -1;
            sh_append(sh__emptied(key), digest, 32);
        }
        if (!row || key->size != run.size || (run.size && memcmp(key->data, runs->data + runs->size - run.size, run.size) != 0)) {
            run.rows = 0;
            run.size = (uint32_t)key->size;
            sh_append(runs, &run, sizeof run);
            sh_append(runs, key->data, key->size);
        }
        run.rows++;
        memcpy(runs->data + runs->size - run.size - sizeof run, &run, sizeof run);
    }
    return 0;
}

int SH__EXPORT(sink_bucket)(const char *input, size_t size) {
    sh_batch batch = {0};
    sh_buffer key = {0}, *runs = sh__emptied(&sh__.bytes);
    if (!sinkhost_connector.bucket) return sh__end(sh__missing("bucket"));
    int failed = sh_batch_load(&batch, &sh__.sink.schema, input, size) || sh__find_runs(&batch, runs, &key);
    if (!failed) sh__host_reply(runs->data, runs->size);
    free(key.data);
    return sh__end(failed);
}

int SH__EXPORT(sink_write)(const char *input, size_t size) {
    sh_batch batch = {0};
    if (!sinkhost_connector.write) return sh__end(sh__missing("write"));
    if (sh_batch_load(&batch, &sh__.sink.schema, input, size)) return sh__end(-1);
    int status = sinkhost_connector.write(&batch);
    return status == SH_DURABLE ? sh__end(0) + SH_DURABLE : sh__end(status);
}

int SH__EXPORT(sink_barrier)(const char *input, size_t size) {
    sh_epoch epoch;
    sh_buffer *metadata = sh__emptied(&sh__.bytes);
    if (sh__load_epoch(&epoch, input, size)) return sh__end(-1);
    if (!sinkhost_connector.barrier) return sh__end(epoch.mode == SH_COORDINATED ? sh__missing("barrier") : 0);
    if (sinkhost_connector.barrier(&epoch, metadata)) return sh__end(-1);
    sh_buffer *out = sh__message();
    if (metadata->size) {
        sh__put_raw(out, "metadata", "\"");
        sh_append_base64(out, metadata->data, metadata->size);
        sh__put(out, "\"");
    }
    sh__reply(out);
    return sh__end(0);
}

int SH__EXPORT(sink_commit)(const char *input, size_t size) {
    if (!sinkhost_connector.commit) return sh__end(sh__missing("commit"));
    const sh_json *json = sh_json_parse(input, size), *stages = sh_json_get(json, "stages");
    sh_commit commit = {.epoch = sh__unsigned(json, "epoch"), .attempt = sh__text(json, "attempt")};
    sh_stage *stage = sh__array(stages, sizeof *stage, &commit.stage_count);
    commit.stages = stage;
    SH__EACH(stages) *stage++ = (sh_stage){sh__text(item, "id"), sh__unsigned(item, "epoch"), sh__from_base64(sh_json_get(item, "metadata"))};
    sh_committed reply = {0};
    if (!json || sinkhost_connector.commit(&commit, &reply)) return sh__end(-1);
    sh_buffer *out = sh__message();
    sh__put_text(out, "attempt", reply.attempt);
    sh__reply(out);
    return sh__end(0);
}

int SH__EXPORT(sink_abort)(const char *input, size_t size) {
    if (!sinkhost_connector.abort) return sh__end(sh__missing("abort"));
    const sh_json *json = sh_json_parse(input, size);
    sh_abort request = {.timeline = sh__bool(json, "timeline")};
    request.stages = sh__texts(sh_json_get(json, "stages"), &request.stage_count);
    return sh__end(json ? sinkhost_connector.abort(&request) : -1);
}

static int sh__without_input(int (*callback)(void), const char *input, size_t size) {
    (void)input, (void)size;
    return sh__end(callback ? callback() : 0);
}

int SH__EXPORT(sink_settle)(const char *input, size_t size) { return sh__without_input(sinkhost_connector.settle, input, size); }
int SH__EXPORT(sink_idle)(const char *input, size_t size) { return sh__without_input(sinkhost_connector.idle, input, size); }
int SH__EXPORT(sink_drop)(const char *input, size_t size) { return sh__without_input(sinkhost_connector.drop, input, size); }

#endif // SINKHOST_IMPLEMENTATION

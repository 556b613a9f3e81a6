#include "line.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define WRITER_TAG "sinkhost_writer"

static const int64_t BILLION = 1000000000;

static sh_bytes bytes_of(const char *text) { return (sh_bytes){text, strlen(text)}; }

// Says why text cannot be a name or a tag's value, or returns NULL. The protocol has no escape for any of these.
static const char *flaw(sh_bytes text) {
    if (!text.size) return "InfluxDB takes no empty name or tag";
    for (size_t i = 0; i < text.size; i++) {
        if ((unsigned char)text.data[i] < ' ') return "InfluxDB takes no control character in a name or a tag";
        if (text.data[i] == '\\' && (i + 1 == text.size || strchr("\\,= \"", text.data[i + 1]))) {
            return "InfluxDB would take the backslash in this name or tag for an escape";
        }
        // Its files have "#!~#" between a series and a field, so such a point is taken, and spoilt by a restart.
        if (text.size - i >= 3 && !memcmp(text.data + i, "#!~", 3)) return "InfluxDB cannot store \"#!~\" in a name or a tag";
    }
    return NULL;
}

static void put(sh_buffer *out, const char *text) { sh_append(out, text, strlen(text)); }

static void put_escaped(sh_buffer *out, sh_bytes text, const char *special) {
    bool escaped[256] = {false};
    while (*special) escaped[(unsigned char)*special++] = true;
    char *at = sh_reserve(out, 2 * text.size);
    for (size_t i = 0; i < text.size; i++) {
        if (escaped[(unsigned char)text.data[i]]) *at++ = '\\';
        *at++ = text.data[i];
    }
    out->size = (size_t)(at - out->data);
}

static void put_key(sh_buffer *out, const char *before, const char *name) {
    put(out, before);
    put_escaped(out, bytes_of(name), ",= ");
    put(out, "=");
}

static int assign(line_format *format, const sh_sink *sink, const char *property, const char *name, line_part part) {
    int column = sh_find_column(&sink->schema, name);
    if (column < 0) return sh_fail(SH_INVALID_CONFIG, "the property \"%s\" names \"%s\", which is not a column", property, name);
    if (format->parts[column] != LINE_FIELD) return sh_fail(SH_INVALID_CONFIG, "the column \"%s\" is named twice in \"tags\" and \"time.column\"", name);
    format->parts[column] = part;
    return 0;
}

static int assign_tags(line_format *format, const sh_sink *sink, const char *list) {
    while (list && *(list += strspn(list, ", "))) {
        size_t size = strcspn(list, ",");
        while (list[size - 1] == ' ') size--;
        if (assign(format, sink, "tags", sh_format("%.*s", (int)size, list), LINE_TAG)) return -1;
        list += size;
    }
    return 0;
}

// InfluxDB makes one point of all that have the same tags and time, and does not say so.
static int assign_time(line_format *format, const sh_sink *sink, const char *name) {
    if (assign(format, sink, "time.column", name, LINE_TIME)) return -1;
    format->time_column = sh_find_column(&sink->schema, name);
    sh_type type = sink->schema.columns[format->time_column].type;
    if (type != SH_TIMESTAMPTZ && type != SH_TIMESTAMP && type != SH_DATE) {
        return sh_fail(SH_INVALID_CONFIG, "the time column \"%s\" is %s, and must be timestamptz, timestamp or date", name, sh_type_name(type));
    }
    bool distinct = sink->schema.key_count > 0;
    for (size_t i = 0; i < sink->schema.key_count; i++) distinct = distinct && format->parts[sink->schema.key[i]] != LINE_FIELD;
    if (distinct || sh_property_bool(sink, "merge")) return 0;
    return sh_fail(SH_INVALID_CONFIG, "InfluxDB merges rows that are equal in the tags and in \"%s\". Give the sink a primary key "
                                      "among those columns, leave \"time.column\" out, or accept the loss with merge = true", name);
}

// A writer's own times never repeat, and this tag keeps its points apart from those of others.
static int put_writer_tag(line_format *format) {
    uint64_t id;
    if (getentropy(&id, sizeof id)) return sh_fail_errno("making an id");
    sh_appendf(&format->start, "," WRITER_TAG "=%016" PRIx64, id);
    return 0;
}

static int check_columns(const line_format *format, const sh_schema *schema) {
    bool has_field = false;
    for (size_t i = 0; i < schema->column_count; i++) {
        const char *name = schema->columns[i].name, *why = flaw(bytes_of(name));
        // InfluxDB drops a field named time without a word.
        if (!strcmp(name, "time") || !strcmp(name, "_field") || !strcmp(name, "_measurement") || !strcmp(name, WRITER_TAG)) why = "the name is reserved";
        if (why && format->parts[i] != LINE_TIME) return sh_fail(SH_INVALID_CONFIG, "the column \"%s\" must be renamed: %s", name, why);
        has_field |= format->parts[i] == LINE_FIELD;
    }
    return has_field ? 0 : sh_fail(SH_INVALID_CONFIG, "a point needs a field, and every column is a tag or the time");
}

int line_prepare(line_format *format, const sh_sink *sink) {
    const char *measurement = sh_property(sink, "measurement"), *time = sh_property(sink, "time.column");
    const char *why = *measurement == '#' ? "a line that starts with # is a comment" : flaw(bytes_of(measurement));
    if (why) return sh_fail(SH_INVALID_CONFIG, "the property \"measurement\" is not valid: %s", why);
    *format = (line_format){.parts = calloc(sink->schema.column_count + 1, sizeof *format->parts), .time_column = -1};
    if (!format->parts) return sh_fail(SH_EXHAUSTED, "out of memory");
    put_escaped(&format->start, bytes_of(measurement), ", ");
    return assign_tags(format, sink, sh_property(sink, "tags")) || (time && *time ? assign_time(format, sink, time) : put_writer_tag(format)) ||
           check_columns(format, &sink->schema);
}

// This and the next two return why they cannot append a value, or NULL.
static const char *put_tag(sh_buffer *out, const sh_column *column, sh_bytes text) {
    put_key(out, ",", column->field->name);
    put_escaped(out, text, ",= ");
    return flaw(text);
}

static const char *put_field(sh_buffer *out, const char *before, const sh_column *column, uint32_t row, sh_bytes text) {
    put_key(out, before, column->field->name);
    switch (column->field->type) {
    case SH_BOOLEAN:
        put(out, sh_get_bool(column, row) ? "true" : "false");
        return NULL;
    case SH_INT16: case SH_INT32: case SH_INT64: case SH_SERIAL:
        sh_appendf(out, "%" PRId64 "i", sh_get_int(column, row));
        return NULL;
    case SH_FLOAT32: case SH_FLOAT64:
        sh_append(out, text.data, text.size);
        return isfinite(sh_get_float(column, row)) ? NULL : "InfluxDB has no NaN and no infinity";
    default:
        put(out, "\"");
        put_escaped(out, text, "\"\\");
        put(out, "\"");
        return memchr(text.data, '\n', text.size) ? "the line protocol has no line break in a value" : NULL;
    }
}

static const char *put_time(sh_buffer *out, const sh_column *column, uint32_t row) {
    if (sh_is_null(column, row)) return "a point's time cannot be NULL";
    int64_t count, unit, rest = 0, nanos;
    if (column->field->type == SH_TIMESTAMP) {
        // Counting back from the next second keeps the lowest time from overflowing on the way.
        sh_timestamp at = sh_get_timestamp(column, row);
        count = at.seconds + (at.seconds < 0);
        unit = BILLION;
        rest = at.nanos - (at.seconds < 0 ? BILLION : 0);
    } else {
        count = sh_get_int(column, row);
        unit = column->field->type == SH_DATE ? 86400 * BILLION : 1000;
    }
    if (__builtin_mul_overflow(count, unit, &nanos) || __builtin_add_overflow(nanos, rest, &nanos) || nanos < INT64_MIN + 2 || nanos == INT64_MAX) {
        return "a point's time must be between 1677-09-21 and 2262-04-11";
    }
    sh_appendf(out, " %" PRId64 "\n", nanos);
    return NULL;
}

void line_read_clock(line_format *format) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t nanos = now.tv_sec * BILLION + now.tv_nsec;
    if (nanos > format->clock) format->clock = nanos;
}

static sh_rejection put_line(sh_buffer *out, line_format *format, const sh_batch *batch, uint32_t row, const sh_bytes *texts) {
    sh_append(out, format->start.data, format->start.size);
    size_t count = batch->schema->column_count, fields = 0;
    for (size_t i = 0; i < count; i++) {
        const sh_column *column = &batch->columns[i];
        const char *why = format->parts[i] == LINE_TAG && !sh_is_null(column, row) ? put_tag(out, column, texts[i]) : NULL;
        if (why) return (sh_rejection){column->field->name, why};
    }
    for (size_t i = 0; i < count; i++) {
        const sh_column *column = &batch->columns[i];
        if (format->parts[i] != LINE_FIELD || sh_is_null(column, row)) continue;
        const char *why = put_field(out, fields++ ? "," : " ", column, row, texts[i]);
        if (why) return (sh_rejection){column->field->name, why};
    }
    if (!fields) return (sh_rejection){NULL, "a point needs a field that is not NULL"};
    if (format->time_column < 0) {
        sh_appendf(out, " %" PRId64 "\n", ++format->clock);
        return (sh_rejection){NULL, NULL};
    }
    const sh_column *time = &batch->columns[format->time_column];
    return (sh_rejection){time->field->name, put_time(out, time, row)};
}

bool line_append(sh_buffer *out, line_format *format, const sh_batch *batch, uint32_t row, const sh_bytes *texts, sh_rejection *why) {
    size_t start = out->size;
    *why = put_line(out, format, batch, row, texts);
    if (why->reason) out->size = start;
    return !why->reason;
}

#include "show.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

static const char *const modes[] = {"", "local", "coordinated"};

static void show_text(sh_buffer *out, const char *before, const char *text) {
    sh_appendf(out, "%s", before);
    sh_append_quoted(out, text, strlen(text));
}

void show_base64(sh_buffer *out, sh_bytes bytes) {
    sh_appendf(out, "\"");
    sh_append_base64(out, bytes.data, bytes.size);
    sh_appendf(out, "\"");
}

static void show_float(sh_buffer *out, double value, bool narrow) {
    if (!isfinite(value)) {
        show_text(out, "", isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
        return;
    }
    const char *text = "";
    for (int digits = 1; digits <= 17; digits++) {
        text = sh_format("%.*g", digits, value);
        if ((narrow ? (double)strtof(text, NULL) : strtod(text, NULL)) == value) break;
    }
    sh_appendf(out, "%s", text);
}

// The format has D for the date and C for the clock.
static void show_moment(sh_buffer *out, const char *format, int64_t seconds, int64_t nanos) {
    struct tm t = {0};
    time_t floored = (time_t)(nanos < 0 ? seconds - 1 : seconds);
    if (nanos < 0) nanos += 1000000000;
    if (floored > -(1LL << 50) && floored < 1LL << 50) gmtime_r(&floored, &t);
    for (int year = t.tm_year + 1900; *format; format++) {
        if (*format == 'D') sh_appendf(out, "%s%04d-%02d-%02d", year < 0 ? "-" : "", abs(year), t.tm_mon + 1, t.tm_mday);
        else if (*format != 'C') sh_append(out, format, 1);
        else sh_appendf(out, "%02d:%02d:%02d.%0*" PRId64, t.tm_hour, t.tm_min, t.tm_sec, nanos % 1000 ? 9 : 6, nanos % 1000 ? nanos : nanos / 1000);
    }
}

static void show_int256(sh_buffer *out, sh_int256 value) {
    bool negative = value.words[3] >> 63, carry = negative, more = true;
    uint32_t limbs[8];
    for (int i = 0; i < 8; i++) {
        limbs[i] = ((uint32_t)(value.words[i / 2] >> i % 2 * 32) ^ (negative ? UINT32_MAX : 0)) + carry;
        carry = carry && !limbs[i];
    }
    char digits[80] = "", *at = digits + sizeof digits - 1;
    while (more) {
        uint64_t rest = 0;
        more = false;
        for (int i = 7; i >= 0; i--) {
            rest = rest << 32 | limbs[i];
            limbs[i] = (uint32_t)(rest / 10);
            rest %= 10;
            more |= limbs[i] != 0;
        }
        *--at = (char)('0' + rest);
    }
    sh_appendf(out, "\"%s%s\"", negative ? "-" : "", at);
}

static void show_value(sh_buffer *out, const sh_column *c, uint32_t slot);

static void show_members(sh_buffer *out, const sh_column *columns, size_t count, uint32_t slot) {
    sh_appendf(out, "{");
    for (size_t i = 0; i < count; i++) {
        show_text(out, i ? "," : "", columns[i].field->name);
        sh_appendf(out, ":");
        show_value(out, &columns[i], slot);
    }
    sh_appendf(out, "}");
}

static void show_elements(sh_buffer *out, const sh_column *c, sh_range range) {
    bool map = c->field->type == SH_MAP && c->children->field->field_count == 2;
    sh_appendf(out, map ? "{" : "[");
    for (uint32_t i = range.from; i < range.to; i++) {
        if (i > range.from) sh_appendf(out, ",");
        if (map) {
            show_value(out, &c->children->children[0], i);
            sh_appendf(out, ":");
        }
        show_value(out, map ? &c->children->children[1] : c->children, i);
    }
    sh_appendf(out, map ? "}" : "]");
}

static void show_value(sh_buffer *out, const sh_column *c, uint32_t slot) {
    if (sh_is_null(c, slot) || sh_infinity(c, slot)) {
        sh_appendf(out, sh_is_null(c, slot) ? "null" : sh_infinity(c, slot) > 0 ? "\"infinity\"" : "\"-infinity\"");
        return;
    }
    switch (c->field->type) {
    case SH_BOOLEAN: sh_appendf(out, sh_get_bool(c, slot) ? "true" : "false"); break;
    case SH_INT16: case SH_INT32: case SH_INT64: sh_appendf(out, "%" PRId64, sh_get_int(c, slot)); break;
    case SH_SERIAL: sh_appendf(out, "\"0x%016" PRIx64 "\"", (uint64_t)sh_get_int(c, slot)); break;
    case SH_INT256: show_int256(out, sh_get_int256(c, slot)); break;
    case SH_FLOAT32: case SH_FLOAT64: show_float(out, sh_get_float(c, slot), c->field->type == SH_FLOAT32); break;
    case SH_DECIMAL: case SH_VARCHAR: case SH_JSONB: sh_append_quoted(out, sh_get_bytes(c, slot).data, sh_get_bytes(c, slot).size); break;
    case SH_BYTEA: case SH_VARIANT: show_base64(out, sh_get_bytes(c, slot)); break;
    case SH_DATE: show_moment(out, "\"D\"", sh_get_int(c, slot) * 86400, 0); break;
    case SH_TIME: show_moment(out, "\"C\"", sh_get_int(c, slot) / 1000000000, sh_get_int(c, slot) % 1000000000); break;
    case SH_TIMESTAMP: show_moment(out, "\"D C\"", sh_get_timestamp(c, slot).seconds, sh_get_timestamp(c, slot).nanos); break;
    case SH_TIMESTAMPTZ: show_moment(out, "\"DTCZ\"", sh_get_int(c, slot) / 1000000, sh_get_int(c, slot) % 1000000 * 1000); break;
    case SH_INTERVAL: {
        sh_interval v = sh_get_interval(c, slot);
        sh_appendf(out, "\"P%dY%dM%dDT%" PRId64 "H%" PRId64 "M%.8gS\"", v.months / 12, v.months % 12, v.days,
                   v.micros / 3600000000, v.micros / 60000000 % 60, (double)(v.micros % 60000000) / 1e6);
        break;
    }
    case SH_LIST: case SH_MAP: case SH_VECTOR: show_elements(out, c, sh_get_elements(c, slot)); break;
    case SH_STRUCT: show_members(out, c->children, c->field->field_count, slot); break;
    }
}

void show_rows(sh_buffer *out, const sh_batch *batch) {
    static const char *const ops[] = {"", "Insert", "Delete", "UpdateInsert", "UpdateDelete"};
    for (uint32_t row = 0; row < batch->rows; row++) {
        assert(sh_removes(batch, row) == (strstr(ops[batch->ops[row]], "Delete") != NULL));
        sh_appendf(out, "{\"op\":\"%s\",\"values\":", ops[batch->ops[row]]);
        show_members(out, batch->columns, batch->schema->column_count, row);
        int unchanged = 0;
        for (size_t i = 0; i < batch->schema->column_count; i++) {
            if (sh_is_unchanged(&batch->columns[i], row)) show_text(out, unchanged++ ? "," : ",\"unchanged\":[", batch->schema->columns[i].name);
        }
        sh_appendf(out, unchanged ? "]}\n" : "}\n");
    }
}

static void show_pairs(sh_buffer *out, const char *key, const sh_pair *pairs, size_t count) {
    sh_appendf(out, ",\"%s\":{", key);
    for (size_t i = 0; i < count; i++) {
        show_text(out, i ? "," : "", pairs[i].name);
        show_text(out, ":", pairs[i].value);
    }
    sh_appendf(out, "}");
}

static void show_texts(sh_buffer *out, const char *key, const char *const *texts, size_t count) {
    sh_appendf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < count; i++) show_text(out, i ? "," : "", texts[i]);
    sh_appendf(out, "]");
}

void show_sink(sh_buffer *out, const sh_sink *sink) {
    static const char *const types[] = {"append-only", "upsert", "retract"}, *const roles[] = {"", "writer", "coordinator"};
    show_text(out, "{\"name\":", sink->name);
    show_text(out, ",\"database\":", sink->database);
    show_text(out, ",\"type\":", types[sink->type]);
    show_text(out, ",\"mode\":", modes[sink->mode]);
    show_text(out, ",\"role\":", roles[sink->role]);
    show_text(out, ",\"timeline\":", sink->timeline);
    show_pairs(out, "properties", sink->properties, sink->property_count);
    sh_appendf(out, ",\"generation\":%" PRIu64 ",\"schema\":", sink->generation);
    sh_append_schema(out, &sink->schema);
    sh_appendf(out, "}\n");
}

void show_epoch(sh_buffer *out, const sh_epoch *epoch) {
    sh_appendf(out, "{\"epoch\":\"%" PRIu64 "\",\"mode\":\"%s\"", epoch->number, modes[epoch->mode]);
    show_text(out, ",\"stage\":", epoch->stage);
    const sh_alteration *alter = epoch->alter;
    if (alter) {
        sh_appendf(out, ",\"alter\":{\"truncate\":%s", alter->truncate ? "true" : "false");
        show_texts(out, "drop", alter->drop, alter->drop_count);
        show_pairs(out, "defaults", alter->defaults, alter->default_count);
        sh_appendf(out, ",\"add\":");
        sh_append_schema(out, &alter->add);
        sh_appendf(out, "}");
    }
    sh_appendf(out, "}\n");
    if (alter && alter->default_row) show_rows(out, alter->default_row);
}

void show_commit(sh_buffer *out, const sh_commit *commit) {
    show_text(out, "{\"attempt\":", commit->attempt);
    sh_appendf(out, ",\"epoch\":\"%" PRIu64 "\",\"stages\":[", commit->epoch);
    for (size_t i = 0; i < commit->stage_count; i++) {
        show_text(out, i ? ",{\"id\":" : "{\"id\":", commit->stages[i].id);
        sh_appendf(out, ",\"epoch\":\"%" PRIu64 "\",\"metadata\":", commit->stages[i].epoch);
        show_base64(out, commit->stages[i].metadata);
        sh_appendf(out, "}");
    }
    sh_appendf(out, "]}\n");
}

void show_abort(sh_buffer *out, const sh_abort *abort) {
    sh_appendf(out, "{\"timeline\":%s", abort->timeline ? "true" : "false");
    show_texts(out, "stages", abort->stages, abort->stage_count);
    sh_appendf(out, "}\n");
}

// This connector writes each row to InfluxDB as a point. A batch is one request, which has been answered
// when `write` returns.
#define SINKHOST_IMPLEMENTATION
#include "sinkhost.h"

#include "http.h"
#include "line.h"

#include <ctype.h>

// A row and where its line starts.
typedef struct { uint32_t row; size_t start; } point;

static line_format format;
static http_client client;
static bool gzip;
static int encoder;
static sh_buffer texts, lines, compressed;

// Gives NULL also for an empty property.
static const char *given(const sh_sink *sink, const char *name) {
    const char *value = sh_property(sink, name);
    return value && *value ? value : NULL;
}

static int authorize(sh_buffer *head, const sh_sink *sink) {
    const char *token = given(sink, "token"), *user = given(sink, "username"), *password = given(sink, "password");
    if (token && (user || password)) return sh_fail(SH_INVALID_CONFIG, "give either \"token\", or \"username\" and \"password\"");
    if (user ? strchr(user, ':') != NULL : password != NULL) return sh_fail(SH_INVALID_CONFIG, "a \"password\" needs a \"username\", which has no colon");
    for (const char *c = token; c && *c; c++) {
        if (!isgraph((unsigned char)*c)) return sh_fail(SH_INVALID_CONFIG, "the property \"token\" holds a space, a line break or other than ASCII");
    }
    if (token) sh_appendf(head, "Authorization: Token %s\r\n", token);
    if (user) {
        const char *pair = sh_format("%s:%s", user, password ? password : "");
        sh_appendf(head, "Authorization: Basic ");
        sh_append_base64(head, pair, strlen(pair));
        sh_appendf(head, "\r\n");
    }
    return 0;
}

static int configure(const sh_sink *sink) {
    http_url url;
    if (line_prepare(&format, sink) || http_parse_url(sh_property(sink, "url"), &url)) return -1;
    client = (http_client){.secure = url.secure, .tls.ca = given(sink, "ssl.root.cert"), .timeout_ms = (int)sh_property_int(sink, "timeout")};
    if (client.tls.ca && !url.secure) return sh_fail(SH_INVALID_CONFIG, "\"ssl.root.cert\" is given, and \"url\" does not start with https://");
    gzip = !strcmp(sh_property(sink, "compression"), "gzip");
    sh_appendf(&client.address, "%s", url.address);
    sh_appendf(&client.head, "POST %s/write?db=", url.path);
    http_append_escaped(&client.head, sh_property(sink, "database"));
    if (given(sink, "retention.policy")) {
        sh_appendf(&client.head, "&rp=");
        http_append_escaped(&client.head, given(sink, "retention.policy"));
    }
    sh_appendf(&client.head, " HTTP/1.1\r\nHost: %s\r\nContent-Type: text/plain; charset=utf-8\r\n%s", url.host, gzip ? "Content-Encoding: gzip\r\n" : "");
    return authorize(&client.head, sink);
}

// Every line has its time, so one that is posted again makes no second point.
static int post(const char *data, size_t size) {
    if (!gzip) return http_post(&client, data, size);
    compressed.size = 0;
    return sh_compress(SH_GZIP, data, size, &compressed) || http_post(&client, compressed.data, compressed.size);
}

// What the server said to the last request.
static const char *complaint(void) {
    const sh_buffer *body = &client.response.body;
    const sh_json *json = sh_json_parse(body->data, body->size), *text = sh_json_get(json, "error");
    if (!text) text = sh_json_get(json, "message");
    sh_bytes said = text ? text->text : (sh_bytes){body->size ? body->data : "", body->size};
    return sh_format("%.*s", said.size < 1000 ? (int)said.size : 1000, said.data);
}

// Whether the server refused points, and not the request as such. It may have stored the other points.
static bool blames_points(int status, const char *said) {
    if (status == 400) return strstr(said, "partial write") || strstr(said, "unable to parse") || strstr(said, "field type conflict");
    return status == 413 || status == 422;
}

// `first` says that no point of the batch has been sent before.
static int fail_request(int status, const char *said, bool first) {
    sh_kind kind = SH_INVALID_CONFIG;
    if (status == 403 || status == 404 || strstr(said, "retention policy not found")) kind = SH_TARGET_MISMATCH;
    else if (first && (status == 429 || status == 503)) kind = SH_RETRYABLE;
    else if (status == 408 || status == 429 || status >= 500) kind = SH_OUTCOME_UNKNOWN;
    return sh_fail(kind, "%s answered a write with status %d: %s", client.address.data, status, said);
}

static const char *blamed_column(const sh_schema *schema, const char *said) {
    for (size_t i = 0; i < schema->column_count; i++) {
        const char *name = schema->columns[i].name;
        if (strstr(said, sh_format("input field \"%s\"", name)) || strstr(said, sh_format("tag=\"%s\"", name))) return name;
    }
    return NULL;
}

// Sends the points from..to. The server does not say which it has refused, so halving finds them.
static int deliver(const sh_batch *batch, const point *from, const point *to, bool first) {
    if (post(lines.data + from->start, to->start - from->start)) return -1;
    int status = client.response.status, failed;
    if (status == 204) return 0;
    void *mark = sh_mark();
    const char *said = complaint();
    const point *middle = from + (to - from) / 2;
    if (!blames_points(status, said)) failed = fail_request(status, said, first);
    else if (middle == from) failed = sh_reject(batch, from->row, blamed_column(batch->schema, said), "InfluxDB refuses it: %s", said);
    else failed = deliver(batch, from, middle, false) || deliver(batch, middle, to, false);
    sh_release(mark);
    return failed;
}

// A write of no points tries the address, the certificate, the login and the database.
static int on_validate(const sh_sink *sink) {
    if (configure(sink) || post("", 0)) return -1;
    return client.response.status == 204 ? 0 : fail_request(client.response.status, complaint(), true);
}

static int on_open(const sh_sink *sink, sh_opened *reply) {
    (void)reply;
    if (configure(sink)) return -1;
    encoder = sh_encoder_open(&(sh_encoding){.schema = &sink->schema, .format = "text"});
    return encoder < 0 ? -1 : 0;
}

// Reads one row of the encoder's output, and returns where the next starts.
static const char *take_texts(const char *at, sh_bytes *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t size;
        memcpy(&size, at, sizeof size);
        values[i] = (sh_bytes){at + sizeof size, size == UINT32_MAX ? 0 : size};
        at += sizeof size + values[i].size;
    }
    return at;
}

static int on_write(const sh_batch *batch) {
    texts.size = lines.size = 0;
    if (sh_encoder_write(encoder, batch, 0, batch->rows) < 0 || sh_encoder_read(encoder, &texts)) return -1;
    sh_bytes *values = sh_alloc(batch->schema->column_count, sizeof *values);
    point *points = sh_alloc(batch->rows + 1, sizeof *points), *end = points;
    const char *at = texts.data;
    line_read_clock(&format);
    for (uint32_t row = 0; row < batch->rows; row++) {
        sh_rejection why;
        at = take_texts(at, values, batch->schema->column_count);
        *end = (point){row, lines.size};
        if (line_append(&lines, &format, batch, row, values, &why)) end++;
        else if (sh_reject(batch, row, why.column, "%s", why.reason)) return -1;
    }
    end->start = lines.size;
    return end > points && deliver(batch, points, end, true) ? -1 : SH_DURABLE;
}

const sh_connector sinkhost_connector = {.validate = on_validate, .open = on_open, .write = on_write};

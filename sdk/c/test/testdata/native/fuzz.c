// Reads inputs, each a letter, a u32 size and the bytes, and prints a line for each:
//   j  JSON, which is printed again as it was parsed, or "!"
//   m  a message, which goes to every export that takes one
//   s  a sink, which is opened
//   b  a batch, of which every slot is read: "ok" or "!"
#define SINKHOST_IMPLEMENTATION
#include "../probe/show.h"

#include <stdio.h>
#include <stdlib.h>

static sh_buffer shown;

static int on_validate(const sh_sink *sink) { return show_sink(&shown, sink), 0; }
static int on_epoch(const sh_epoch *epoch) { return show_epoch(&shown, epoch), 0; }
static int on_write(const sh_batch *batch) { return show_rows(&shown, batch), 0; }
static int on_commit(const sh_commit *commit, sh_committed *reply) { return (void)reply, show_commit(&shown, commit), 0; }
static int on_abort(const sh_abort *request) { return show_abort(&shown, request), 0; }

const sh_connector sinkhost_connector = {
    .validate = on_validate, .begin_epoch = on_epoch, .write = on_write, .commit = on_commit, .abort = on_abort};

static void show_json(const sh_json *value) {
    bool object = value->type == SH_JSON_OBJECT;
    if (value->type == SH_JSON_STRING) {
        sh_append_quoted(&shown, value->text.data, value->text.size);
    } else if (!object && value->type != SH_JSON_ARRAY) {
        sh_appendf(&shown, "%s", value->type == SH_JSON_NULL ? "null" : value->text.data);
    } else {
        sh_appendf(&shown, object ? "{" : "[");
        for (const sh_json *item = value->first; item; item = item->next) {
            if (object) sh_append_quoted(&shown, item->key.data, item->key.size);
            if (object) sh_appendf(&shown, ":");
            show_json(item);
            if (item->next) sh_appendf(&shown, ",");
        }
        sh_appendf(&shown, object ? "}" : "]");
    }
}

static const char *run(int letter, const char *input, size_t size) {
    shown.size = 0;
    if (letter == 'm') return sink_validate(input, size) | sink_begin_epoch(input, size) | sink_commit(input, size) | sink_abort(input, size) ? "!" : "ok";
    if (letter != 'j') return (letter == 's' ? sink_open : sink_write)(input, size) ? "!" : "ok";
    const sh_json *value = sh_json_parse(input, size);
    if (value) show_json(value);
    sh_release(NULL);
    sh_append(&shown, "", 1);
    return value ? shown.data : "!";
}

int main(void) {
    for (int letter; (letter = getchar()) != EOF;) {
        uint32_t size;
        if (fread(&size, sizeof size, 1, stdin) != 1) return 1;
        char *input = malloc(size); // exactly, so that the sanitizer sees a read past the end
        bool whole = fread(input, 1, size, stdin) == size;
        if (whole) puts(run(letter, input, size));
        free(input);
        if (!whole) return 1;
    }
    return 0;
}

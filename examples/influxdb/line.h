// Rows as lines of InfluxDB's line protocol.
#ifndef LINE_H
#define LINE_H

#include "sinkhost.h"

typedef enum { LINE_FIELD, LINE_TAG, LINE_TIME } line_part;

typedef struct {
    sh_buffer start;  // of every line
    line_part *parts; // what each column becomes
    int time_column;  // or -1
    int64_t clock;    // without a time column, the time of the last line
} line_format;

// Checks the sink's columns and the properties that map them. The format lasts as long as the instance.
int line_prepare(line_format *format, const sh_sink *sink);

// Without a time column, lines count in nanoseconds from the last call of this.
void line_read_clock(line_format *format);

// Appends a row, given its values as plain text. If InfluxDB cannot hold it, this appends nothing and says why.
bool line_append(sh_buffer *out, line_format *format, const sh_batch *batch, uint32_t row, const sh_bytes *texts, sh_rejection *why);

#endif

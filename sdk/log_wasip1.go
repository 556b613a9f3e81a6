package sdk

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
)

// logHandler sends what a connector logs through log/slog, or log, to the host.
type logHandler struct {
	group string
	attrs map[string]string
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	fields := h.cloneAttrs()
	for attr := range record.Attrs {
		flatten(fields, h.group, attr)
	}
	fields["msg"] = record.Message
	text, err := json.Marshal(fields)
	ptr, size := span(text)
	hostLog(int32(record.Level), ptr, size)
	return err
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = h.cloneAttrs()
	for _, attr := range attrs {
		flatten(h.attrs, h.group, attr)
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h logHandler) cloneAttrs() map[string]string {
	attrs := map[string]string{}
	maps.Copy(attrs, h.attrs)
	return attrs
}

func flatten(fields map[string]string, prefix string, attr slog.Attr) {
	value := attr.Value.Resolve()
	if value.Kind() != slog.KindGroup {
		fields[prefix+attr.Key] = value.String()
		return
	}
	if attr.Key != "" {
		prefix += attr.Key + "."
	}
	for _, inner := range value.Group() {
		flatten(fields, prefix, inner)
	}
}

package commit

import (
	"strconv"

	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

var rowCounters = map[manifest.Content]string{manifest.Data: "records", manifest.PositionDeletes: "position-deletes", manifest.EqualityDeletes: "equality-deletes"}

// summary has the counters that other programs show and plan by, and what the snapshot is to the sink.
func (p *publication) summary(e *epoch, parent *table.Snapshot, shelves map[shelf][]manifest.File) map[string]string {
	added := map[string]int64{"data-files": 0, "delete-files": 0, "files-size": 0, "records": 0, "position-deletes": 0, "equality-deletes": 0}
	for at, files := range shelves {
		if at.content == manifest.Data {
			added["data-files"] += int64(len(files))
		} else {
			added["delete-files"] += int64(len(files))
		}
		for i := range files {
			added["files-size"] += files[i].Size
			added[rowCounters[files[i].Content]] += files[i].Rows
		}
	}
	summary := map[string]string{"operation": "overwrite", "sinkhost.sink": p.Sink, "sinkhost.timeline": p.Timeline, "sinkhost.epoch": strconv.FormatUint(e.number, 10)}
	if added["delete-files"] == 0 {
		summary["operation"] = "append"
	} else if added["data-files"] == 0 {
		summary["operation"] = "delete"
	}
	for name, n := range added {
		if n > 0 {
			summary["added-"+name] = strconv.FormatInt(n, 10)
		}
		if parent == nil {
			summary["total-"+name] = strconv.FormatInt(n, 10)
		} else if before, err := strconv.ParseInt(parent.Summary["total-"+name], 10, 64); err == nil {
			summary["total-"+name] = strconv.FormatInt(before+n, 10)
		}
	}
	return summary
}

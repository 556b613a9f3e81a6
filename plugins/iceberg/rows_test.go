package main

import (
	"testing"

	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/suite"
)

var everywhere = map[string]siting{"folder": inFolder, "S3": onS3, "REST": inREST, "REST on S3": inRESTOnS3}

func (s *sink) wantFromPyiceberg(rows ...change) {
	s.t.Helper()
	suite.WantRows(s.t, python.Rows(s.t, "rows", s.Name, s.properties), valuesOf(rows)...)
}

func (s *sink) filesOf(content string) (paths, partitions []string) {
	for _, f := range s.Inspect(s.t).Files {
		if f.Content == content {
			paths, partitions = append(paths, f.Path), append(partitions, f.Partition)
		}
	}
	return paths, partitions
}

func TestEveryReaderFindsAppendedRows(t *testing.T) {
	for name, at := range everywhere {
		t.Run(name, func(t *testing.T) {
			s, rows := newSink(t, at, "id int64, note varchar"), []change{ins(1, "a"), ins(1, "a"), ins(2, nil)}
			s.send(rows[:2]...)
			s.send(rows[2:]...)
			s.want(rows...)
			s.wantFromPyiceberg(rows...)
			files, _ := s.filesOf("DATA")
			suite.WantRows(t, readers.DuckDB(t, sharedS3.Get(t).Properties(), files...), valuesOf(rows)...)
			suite.WantRows(t, readers.Arrow(t, sharedS3.Get(t).Properties(), files...), valuesOf(rows)...)
			wantEqual(t, s.Audit(t), 3)
			s.wantNoLitter()
		})
	}
}

func TestUpsertsBecomeDeleteFiles(t *testing.T) {
	for name, at := range everywhere {
		t.Run(name, func(t *testing.T) {
			s := newSink(t, at, "sku int32 key, qty int32")
			t.Log("field case 1, which in a table's first snapshot needs position deletes alone")
			many := []change{ins(7, 1), from(7, 1), to(7, 2), del(7, 2), ins(7, 9), ins(8, 1), del(8, 1)}
			s.send(many...)
			s.want(ins(7, 9))
			s.wantFromPyiceberg(ins(7, 9))
			s.send(many...)
			s.want(ins(7, 9))
			s.send(del(7, nil))
			s.want()
			state := s.Inspect(t)
			wantEqual(t, state.Key, []string{"sku"})
			for i, want := range [][3]string{{"overwrite", "3", ""}, {"overwrite", "3", "7"}, {"delete", "", "1"}} {
				summary := state.Snapshots[i]
				wantEqual(t, [3]string{summary["operation"], summary["added-position-deletes"], summary["added-equality-deletes"]}, want)
			}
			s.wantNoLitter()
		})
	}
}

package manifest

import (
	"reflect"
	"testing"

	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

// FuzzRead gives a file to both readers, and checks that a list that is read is passed on unchanged.
func FuzzRead(f *testing.F) {
	spec := table.Spec{Fields: []table.SpecField{{Name: "1st name", Transform: "identity", Source: 1, ID: 1000}}}
	form, err := NewForm(&table.Schema{}, spec, []table.Type{{Kind: table.String}})
	if err != nil {
		f.Fatal(err)
	}
	listed, manifest, err := form.Add("/metadata", 1, []File{{Path: "/data/a", Rows: 2, Partition: [][]byte{[]byte("a")}}})
	if err != nil {
		f.Fatal(err)
	}
	list, err := WriteList(&table.Snapshot{}, []Listed{listed})
	if read, _ := ReadList(list); err != nil || !reflect.DeepEqual(read, []Listed{listed}) {
		f.Fatal(read, err)
	}
	f.Add(manifest)
	f.Add(list)
	f.Fuzz(func(t *testing.T, file []byte) {
		_, _, _ = form.Merge("/metadata", 2, 2, []Listed{listed}, func(string) ([]byte, error) { return file, nil })
		read, err := ReadList(file)
		if err != nil {
			return
		}
		if written, err := WriteList(&table.Snapshot{}, read); err == nil {
			if again, err := ReadList(written); err != nil || !reflect.DeepEqual(again, read) {
				t.Fatal(read, again, err)
			}
		}
	})
}

package table

import (
	"bytes"
	"testing"
)

func first() []byte {
	element := Field{ID: 3, Name: "element", Type: Type{Kind: Decimal, Precision: 9, Scale: 2}}
	return (&Definition{Spec: Spec{Fields: []SpecField{}}, Schema: Schema{Type: Struct, Fields: []Field{
		{ID: 1, Name: "id", Type: Type{Kind: Fixed, Length: 4}}, {ID: 2, Name: "prices", Type: Type{Kind: List, Fields: []Field{element}}},
	}}}).First("/table")
}

func TestAChangeKeepsWhatItDoesNotKnow(t *testing.T) {
	const unknown = `"later":{"big":12345678901234567890},"statistics":[{"snapshot-id":9}],`
	m, err := Parse(append([]byte("{"+unknown), first()[1:]...))
	if err != nil {
		t.Fatal(err)
	}
	next, _ := m.Apply(&Change{Snapshots: []Snapshot{{ID: 7, Sequence: 1}}}, "v1")
	if text := next.AppendJSON(nil); !bytes.Contains(text, []byte(unknown)) || m.Head() != -1 || next.Head() != 7 {
		t.Errorf("the heads are %d and %d: %s", m.Head(), next.Head(), text)
	}
}

// FuzzParse checks that a commit to whatever passes for a table gives one that passes too.
func FuzzParse(f *testing.F) {
	m, _ := Parse(first())
	m, _ = m.Apply(&Change{Snapshots: []Snapshot{{ID: 1, Sequence: 1}, {ID: 2, Sequence: 2, Parent: new(int64(1))}}}, "v1")
	f.Add(first())
	f.Add(m.AppendJSON(nil))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := Parse(text)
		if err != nil {
			return
		}
		_, _ = m.Expired(1<<50, Retention{}, 10)
		next, _ := m.Apply(&Change{Snapshots: []Snapshot{{ID: 77, Sequence: m.LastSequence + 1}}, Expire: []int64{1}}, "v2")
		if again, err := Parse(next.AppendJSON(nil)); err != nil || again.Head() != 77 {
			t.Fatal(err)
		}
	})
}

package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/pgserver"
)

const driverVersion = "42.7.7"

// mixedChanges follows the first stored orders with half new keys, 40% updates and 10% deletes, on
// keys drawn evenly from those in the table. As RisingWave sends them, an update is a lone insert and
// no chunk has a key twice.
func mixedChanges(stored, n int) *batch.Batch {
	values, random := orders(stored+n), rand.New(rand.NewPCG(2, 2))
	var live, resting []int64
	for i := range stored {
		live = append(live, values.Row(i).Int64(0))
	}
	changes, next := batch.NewBuilder(values.Schema()), stored
	for i := range n {
		if i%1024 == 0 {
			live, resting = append(live, resting...), nil
		}
		op, id := batch.Insert, values.Row(next).Int64(0)
		if roll := random.IntN(10); roll < 5 {
			next++
		} else {
			at := random.IntN(len(live))
			id, live[at], live = live[at], live[len(live)-1], live[:len(live)-1]
			if roll == 9 {
				op = batch.Delete
			}
		}
		if op == batch.Insert {
			resting = append(resting, id)
		}
		row := values.Row(stored + i).Values()
		row[0] = id
		check(changes.Append(op, row...))
	}
	return changes.Batch()
}

// forJava lays changes out as java.io.DataInput reads them.
func forJava(changes *batch.Batch) []byte {
	be := binary.BigEndian
	out := be.AppendUint32(nil, uint32(changes.Len()))
	flag := func(b bool) { out = must(binary.Append(out, be, b)) }
	text := func(s string) { out = append(be.AppendUint16(out, uint16(len(s))), s...) }
	for row := range changes.Rows {
		flag(row.Op() == batch.Delete)
		out = be.AppendUint32(be.AppendUint64(out, uint64(row.Int64(0))), uint32(row.Int32(1)))
		text(row.Text(2))
		text(row.Text(3))
		out = be.AppendUint64(out, math.Float64bits(row.Float64(4)))
		flag(row.Bool(5))
		out = be.AppendUint64(out, uint64(row.Int64(6)))
		if flag(!row.IsNull(7)); !row.IsNull(7) {
			text(row.Text(7))
		}
	}
	return out
}

// driver returns the path of Postgres's JDBC driver, after fetching it with Maven if need be.
func (b *bench) driver() string {
	cache := filepath.Join(built.Root(), ".cache", "jdbc")
	driver := filepath.Join(cache, "postgresql-"+driverVersion+".jar")
	if _, err := os.Stat(driver); err != nil {
		fetch := exec.CommandContext(b.ctx, "mvn", "-q", "dependency:copy", "-Dartifact=org.postgresql:postgresql:"+driverVersion, "-DoutputDirectory="+cache)
		if output, err := fetch.CombinedOutput(); err != nil {
			check(fmt.Errorf("the JDBC baseline needs a JDK 17 and Maven (the packages default-jdk-headless and maven): %w\n%s", err, output))
		}
	}
	return driver
}

func (t table) jdbcURL() string {
	return fmt.Sprintf("jdbc:postgresql://%s/%s?user=%s&password=%s&sslmode=disable", t.Server.Address(), t.Name, pgserver.User, t.Server.Password)
}

func (b *bench) changesFile(changes *batch.Batch) string {
	file := filepath.Join(b.scratch(), "changes")
	check(os.WriteFile(file, forJava(changes), 0o644))
	return file
}

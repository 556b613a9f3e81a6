// Package table is the files of a Hudi copy-on-write table of version 6: its properties, its timeline and its
// file groups. It does nothing to keep writers apart; package ledger does.
package table

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/keys"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
)

// Table is the place of a table, which need not exist.
type Table struct {
	Store store.Store
	// Path has no slash at its end.
	Path string
}

// At returns the location of a path within the table. Empty parts are passed over.
func (t *Table) At(parts ...string) string {
	return t.Path + strings.TrimSuffix("/"+join(parts...), "/")
}

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), "/")
}

const metaFolder = ".hoodie"

// Own returns the location of a path in the connector's own folder, which no reader looks into.
func (t *Table) Own(parts ...string) string { return t.At(metaFolder, ".sinkhost", join(parts...)) }

// Remove removes files by their paths within the table.
func (t *Table) Remove(ctx context.Context, paths ...string) error {
	locations := make([]string, len(paths))
	for i, path := range paths {
		if !fs.ValidPath(path) {
			return fmt.Errorf("the path %.200q, which was to be removed, is not within the table", path)
		}
		locations[i] = t.At(path)
	}
	return t.Store.Remove(ctx, locations...)
}

// ensure writes a file whose content is the same whoever writes it.
func (t *Table) ensure(ctx context.Context, location string, data []byte) error {
	if err := t.Store.PutNew(ctx, location, data); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (t *Table) has(ctx context.Context, location string) (bool, error) {
	_, err := t.Store.Size(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Mismatch returns the error that says of the table why it does not fit.
func (t *Table) Mismatch(format string, args ...any) error {
	return abi.Errorf(abi.TargetMismatch, "the Hudi table at %s %w", t.Path, fmt.Errorf(format, args...))
}

// Names in hoodie.properties. Hudi's own writers keep the index's in their jobs' settings, and its Spark
// writer takes them from here too.
const (
	nameProperty       = "hoodie.table.name"
	typeProperty       = "hoodie.table.type"
	versionProperty    = "hoodie.table.version"
	timelineProperty   = "hoodie.timeline.layout.version"
	checksumProperty   = "hoodie.table.checksum"
	schemaProperty     = "hoodie.table.create.schema"
	keyProperty        = "hoodie.table.recordkey.fields"
	partitionProperty  = "hoodie.table.partition.fields"
	precombineProperty = "hoodie.table.precombine.field"
	generatorProperty  = "hoodie.table.keygenerator.class"
	formatProperty     = "hoodie.table.base.file.format"
	metaProperty       = "hoodie.populate.meta.fields"
	dropProperty       = "hoodie.datasource.write.drop.partition.columns"
	hiveProperty       = "hoodie.datasource.write.hive_style_partitioning"
	escapeProperty     = "hoodie.datasource.write.partitionpath.urlencode"
	archiveProperty    = "hoodie.archivelog.folder"
	indexProperty      = "hoodie.index.type"
	engineProperty     = "hoodie.index.bucket.engine"
	bucketsProperty    = "hoodie.bucket.index.num.buckets"
	hashProperty       = "hoodie.bucket.index.hash.field"
	generatorPackage   = "org.apache.hudi.keygen."
)

// maxBuckets is the most that the eight digits of a file id can number.
const maxBuckets = 100_000_000

// CheckVacant fails if a new table's folder would hold files that readers could take for its own.
func (t *Table) CheckVacant(ctx context.Context) error {
	for _, folder := range []string{t.Path, t.At(metaFolder)} {
		entries, err := t.Store.List(ctx, folder, "")
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(entries, func(e store.Entry) bool { return !strings.HasPrefix(e.Name, ".") }); i >= 0 {
			if made, err := t.has(ctx, t.propertiesFile()); made || err != nil { // by another writer, just now
				return err
			}
			return abi.Errorf(abi.TargetMismatch, "there is no Hudi table at %s, and %s holds %.100q; choose an empty folder", t.Path, folder, entries[i].Name)
		}
	}
	return nil
}

func (t *Table) propertiesFile() string { return t.At(metaFolder, "hoodie.properties") }

// Create makes the table, unless another writer is first.
func (t *Table) Create(ctx context.Context, d *Definition) error {
	layout := d.Layout
	p := properties{
		nameProperty: d.Name, typeProperty: "COPY_ON_WRITE", versionProperty: "6", timelineProperty: "1", formatProperty: "PARQUET",
		schemaProperty: d.Schema.String(), metaProperty: "true", dropProperty: "false", archiveProperty: "archived",
		hiveProperty: strconv.FormatBool(layout.HiveStyle), escapeProperty: strconv.FormatBool(layout.Escaped),
		keyProperty: strings.Join(layout.Key, ","), partitionProperty: strings.Join(layout.Partition, ","), precombineProperty: layout.Precombine,
		generatorProperty:                generatorPackage + "ComplexKeyGenerator",
		"hoodie.table.timeline.timezone": "UTC",
		// For Hudi's own writers: nobody keeps a metadata table current, and no instant of ours has markers.
		"hoodie.metadata.enable": "false", "hoodie.rollback.using.markers": "false",
	}
	if len(layout.Partition) == 0 {
		p[generatorProperty] = generatorPackage + "NonpartitionedKeyGenerator"
	} else if len(layout.Partition) == 1 && len(layout.Key) <= 1 {
		p[generatorProperty] = generatorPackage + "SimpleKeyGenerator"
	}
	if len(layout.Key) > 0 {
		p[indexProperty], p[engineProperty], p[bucketsProperty], p[hashProperty] = "BUCKET", "SIMPLE", strconv.Itoa(layout.Buckets), p[keyProperty]
	}
	if layout.Precombine != "" {
		p["hoodie.compaction.payload.class"] = "org.apache.hudi.common.model.DefaultHoodieRecordPayload"
	}
	for name, value := range p {
		if value == "" {
			delete(p, name)
		}
	}
	p[checksumProperty] = p.checksum()
	return t.ensure(ctx, t.propertiesFile(), p.bytes())
}

func (p properties) checksum() string {
	return fmt.Sprint(crc32.ChecksumIEEE([]byte(p["hoodie.database.name"] + "." + p[nameProperty])))
}

// layout refuses every table whose readers or writers would go wrong after a commit of ours.
func (p properties) layout() (l keys.Layout, err error) {
	if sum, ok := p[checksumProperty]; ok && sum != p.checksum() || p[nameProperty] == "" {
		return l, errors.New("has a hoodie.properties that lacks its name or does not match its checksum")
	}
	if !p.is(versionProperty, "6") {
		return l, fmt.Errorf("has %s=%.40s, and only version 6 is written", versionProperty, p[versionProperty])
	}
	for _, only := range [][2]string{
		{typeProperty, "COPY_ON_WRITE"}, {timelineProperty, "1"}, {formatProperty, "PARQUET"}, {metaProperty, "true"}, {dropProperty, "false"},
		{"hoodie.table.cdc.enabled", "false"}, {"hoodie.partition.metafile.use.base.format", "false"}, {archiveProperty, "archived"},
		{"hoodie.table.metadata.partitions", ""}, {"hoodie.table.metadata.partitions.inflight", ""}, {"hoodie.bootstrap.base.path", ""},
	} {
		if p[only[0]] != "" && !p.is(only[0], only[1]) {
			return l, fmt.Errorf("has %s=%.100s, and only %q is supported", only[0], p[only[0]], only[1])
		}
	}
	generator := strings.Replace(strings.TrimPrefix(p[generatorProperty], generatorPackage), "Avro", "", 1)
	l = keys.Layout{
		Key: p.list(keyProperty), Partition: p.list(partitionProperty), Precombine: strings.TrimSpace(p[precombineProperty]),
		HiveStyle: p.is(hiveProperty, "true"), Escaped: p.is(escapeProperty, "true"),
	}
	switch generator {
	case "NonpartitionedKeyGenerator":
		l.Partition = nil
	case "", "SimpleKeyGenerator", "ComplexKeyGenerator":
	default:
		return l, fmt.Errorf("has the key generator %.200s; only the simple, the complex and the nonpartitioned one are supported", p[generatorProperty])
	}
	if len(l.Key) == 0 && !p.is(indexProperty, "BUCKET") {
		l.Precombine = ""
		return l, nil
	}
	l.Buckets, _ = strconv.Atoi(strings.TrimSpace(p[bucketsProperty]))
	switch {
	case p[indexProperty] != "" && !p.is(indexProperty, "BUCKET") || p[engineProperty] != "" && !p.is(engineProperty, "SIMPLE"):
		return l, fmt.Errorf("has the index %.40s, and only the simple bucket index is supported", strings.TrimSpace(p[indexProperty]+" "+p[engineProperty]))
	case p[indexProperty] == "" || l.Buckets < 1 || l.Buckets > maxBuckets || len(l.Key) == 0:
		return l, fmt.Errorf("does not say how its keys are indexed; if that is by the simple bucket index, add %s=BUCKET and %s=N to its hoodie.properties", indexProperty, bucketsProperty)
	case p[hashProperty] != "" && !slices.Equal(p.list(hashProperty), l.Key):
		return l, fmt.Errorf("has %s=%.200s, and only buckets by the whole key are supported", hashProperty, p[hashProperty])
	}
	return l, nil
}

package rolling

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk"
)

var partitionLayouts = map[string]string{"month": "2006-01", "day": "2006-01-02", "hour": "2006-01-02 15:00"}

// Now is replaced in tests.
var Now = time.Now

// Destination stages files, one at a time.
type Destination interface {
	// Create begins the open epoch's nth file, whose size is not known yet.
	Create(ctx context.Context, n int, file File) (io.Writer, error)
	// Finish makes that file durable.
	Finish(ctx context.Context) error
}

// Roller spreads each epoch's rows over files, none of which is empty.
type Roller struct {
	config      *Config
	destination Destination
	// sieve is nil for text, which can spell every value.
	sieve *sdk.Sieve

	files   []File // the last is open while encoder is set
	encoder *sdk.Encoder
	rows    int
	begun   time.Time
}

// NewRoller returns one that must be closed.
func (c *Config) NewRoller(destination Destination) (r *Roller, err error) {
	r = &Roller{config: c, destination: destination}
	if c.parquet() {
		r.sieve, err = sdk.NewSieve(c.schema, c.layout())
	}
	return r, err
}

// Changelog is true because a file records changes; it does not apply them.
func (*Roller) Changelog() bool { return true }

// Disposable is true because nothing outlasts an epoch.
func (*Roller) Disposable() bool { return true }

// Write rejects the rows that a file cannot hold, and takes the others.
func (r *Roller) Write(ctx context.Context, rows *batch.Batch) (err error) {
	if r.sieve != nil {
		if rows, err = r.sieve.Sift(ctx, rows); err != nil {
			return err
		}
	}
	for from := 0; from < rows.Len(); {
		if err := r.roll(ctx); err != nil {
			return err
		}
		taken, err := r.encoder.Encode(rows, from, from+min(rows.Len()-from, r.config.MaxRows-r.rows))
		if err != nil {
			return err
		} else if taken == 0 {
			return errors.New("the encoder took no row, although its file has room")
		}
		from, r.rows = from+taken, r.rows+taken
	}
	return nil
}

// roll leaves a file open that may take another row.
func (r *Roller) roll(ctx context.Context) error {
	at, c := Now(), r.config
	partition := at.UTC().Format(partitionLayouts[c.Partition])
	if r.encoder != nil && r.rows < c.MaxRows && r.encoder.Size() < c.MaxSize &&
		at.Sub(r.begun) < time.Duration(c.Rollover)*time.Second && partition == r.files[len(r.files)-1].Partition {
		return nil
	}
	if err := r.finishFile(ctx); err != nil {
		return err
	}
	file := File{Partition: partition, Extension: c.Encode}
	out, err := r.destination.Create(ctx, len(r.files), file)
	if err != nil {
		return err
	}
	r.files, r.rows, r.begun = append(r.files, file), 0, at
	if c.parquet() {
		r.encoder, err = sdk.NewParquetEncoder(out, c.schema, c.layout(), c.MaxSize)
	} else {
		r.encoder, err = sdk.NewEncoder(out, c.schema, c.text(), c.MaxSize)
	}
	return err
}

func (r *Roller) finishFile(ctx context.Context) error {
	if r.encoder == nil {
		return nil
	}
	size := r.encoder.Size()
	if r.config.parquet() {
		written, err := r.encoder.Finish(nil)
		if err != nil {
			return err
		}
		size = written.Size
	}
	if err := r.encoder.Close(); err != nil {
		return err
	}
	r.files[len(r.files)-1].Size, r.encoder = size, nil
	return r.destination.Finish(ctx)
}

// EndEpoch finishes the epoch's files, and returns them in the order of their rows.
func (r *Roller) EndEpoch(ctx context.Context) ([]File, error) {
	err := r.finishFile(ctx)
	files := r.files
	r.files = nil
	return files, err
}

// Close finishes nothing.
func (r *Roller) Close() (err error) {
	if r.encoder != nil {
		err = r.encoder.Close()
	}
	if r.sieve != nil {
		err = errors.Join(err, r.sieve.Close())
	}
	return err
}

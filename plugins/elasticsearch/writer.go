package main

import (
	"context"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk"
)

// writer delivers each batch before Write returns.
type writer struct {
	sdk.Unbuffered
	config    *config
	layout    *layout
	addresser *addresser
	documents *documents
	client    *client
	names     *names
	bulk      *bulk
	// finder is nil unless stored documents must be searched for.
	finder *finder
}

func newWriter(sink *sdk.Sink) (w *writer, err error) {
	w = &writer{}
	if w.config, err = readConfig(sink); err != nil {
		return nil, err
	}
	if w.layout, err = newLayout(&sink.Sink, w.config); err != nil {
		return nil, err
	}
	if w.documents, err = newDocuments(w.layout, w.config); err != nil {
		return nil, err
	}
	w.addresser, w.client = newAddresser(w.layout, w.config), newClient(w.config)
	w.names = &names{client: w.client, changes: w.layout.changes, merges: w.config.KeepOtherFields, concrete: map[string]string{}}
	w.bulk = &bulk{client: w.client, config: w.config, names: w.names}
	if w.config.FindMoved && (w.layout.indexMoves || w.layout.routingMoves) {
		w.finder = &finder{client: w.client, layout: w.layout, config: w.config, names: w.names, known: map[string]bool{}}
	}
	return w, nil
}

// change is a row with its address. An empty id marks a row that was set aside, and the zero place a
// delete that does not say where its document is.
type change struct {
	id string
	place
}

func (w *writer) Write(ctx context.Context, rows *batch.Batch) error {
	changes, err := w.address(ctx, rows)
	if err != nil {
		return err
	}
	p := &plan{byID: make(map[string]*history, rows.Len())}
	if w.finder != nil {
		if err := w.finder.find(ctx, changes, p); err != nil {
			return err
		}
	}
	if err := w.documents.records.Encode(rows, 0, rows.Len()); err != nil {
		return err
	}
	for row := range rows.Rows {
		w.plan(p, changes, row)
	}
	w.bulk.begin()
	reported := map[int]bool{} // a row that moves has several actions
	for actions := p.next(); len(actions) > 0; actions = p.next() {
		if err := w.bulk.deliver(ctx, actions); err != nil {
			return err
		}
		for _, a := range actions {
			if a.refused != nil && !reported[a.row] {
				reported[a.row] = true
				if err := sdk.Reject(ctx, rows.Row(a.row), w.documents.blamed(a.refused), a.refused); err != nil {
					return err
				}
			}
		}
		p.advance()
	}
	return nil
}

func (w *writer) address(ctx context.Context, rows *batch.Batch) ([]change, error) {
	changes := make([]change, rows.Len())
	for row := range rows.Rows {
		var c change
		var column int
		var err error
		if c.id, column, err = w.addresser.idOf(row); err == nil {
			c.place, column, err = w.addresser.placeOf(row)
		}
		if err != nil && c.id != "" && row.Op().Removes() && w.finder != nil && w.finder.findsWithout(column) {
			c.routing, err = "", nil
		}
		if err == nil {
			changes[row.Index], err = c, w.names.check(ctx, c.index)
		} else {
			err = sdk.Reject(ctx, row, w.layout.name(column), err)
		}
		if err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// follows reports whether a row is the new half of an update whose old half is the row before.
func follows(row batch.Row) bool {
	return row.Op() == batch.UpdateInsert && row.Index > 0 && row.Batch.Op(row.Index-1) == batch.UpdateDelete
}

// plan adds the actions of one row.
func (w *writer) plan(p *plan, changes []change, row batch.Row) {
	c, i := changes[row.Index], row.Index
	if c.id == "" {
		return
	}
	h := p.history(c.id)
	if row.Op().Removes() {
		if c.index != "" && (c.routing != "" || w.layout.routing < 0) {
			h.note(c.place)
		}
		if i+1 == len(changes) || !follows(row.Batch.Row(i+1)) || !w.replaces(changes, row.Batch, i+1) {
			h.removeExcept(place{}, c.id, i)
		}
		return
	}
	a := &action{verb: replace, id: c.id, place: c.place, document: w.documents.of(row), row: i}
	if len(w.layout.key) == 0 {
		a.verb = create
	} else if w.config.KeepOtherFields {
		a.verb = merge
	}
	h.removeExcept(c.place, c.id, i)
	if h.add(a); w.layout.indexMoves || w.layout.routingMoves {
		h.note(c.place)
	}
}

// replaces reports whether the new half of an update has the id of the old half, even if it was set
// aside. The old document then stays until the new one takes over.
func (w *writer) replaces(changes []change, rows *batch.Batch, i int) bool {
	id := changes[i].id
	if id == "" {
		id, _, _ = w.addresser.idOf(rows.Row(i)) // without an id it replaces nothing
	}
	return id == changes[i-1].id
}

func (w *writer) BeginEpoch(ctx context.Context, epoch abi.Epoch) error {
	if epoch.Alter == nil {
		return nil
	}
	return w.alter(ctx, epoch.Alter)
}

// Disposable implements sdk.DisposableWriter. With changes, what the writer knows of indices must last.
func (w *writer) Disposable() bool { return !w.layout.changes }

func (w *writer) Close() error {
	w.client.http.CloseIdleConnections()
	return w.documents.records.Close()
}

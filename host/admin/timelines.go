package admin

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sink/operator"
)

// maxOrder is the largest request body.
const maxOrder = 256 << 20

// Timelines is the answer of GET /v1/timelines.
type Timelines struct {
	Sinks []journal.Sink `json:"timelines"`
}

// Timeline is the answer of GET /v1/timelines/{id}.
type Timeline struct {
	journal.Sink
	Epochs []journal.Entry `json:"epochs"`
}

// Order is the body of each POST under /v1/timelines/{id}. An order reads the fields that it needs.
type Order struct {
	Epoch *uint64 `json:"epoch,string,omitempty"`
	// Set holds properties, above all the secrets that the journal does not keep.
	Set   map[string]string `json:"set,omitempty"`
	Force bool              `json:"force,omitempty"`
	// All stands for every dead letter, in place of Letters.
	All     bool              `json:"all,omitempty"`
	Letters []operator.Letter `json:"letters,omitempty"`
}

// Outcome is the answer to an Order, and the body of every error.
type Outcome struct {
	Error string `json:"error,omitempty"`
	// Leftover says why staged data was left at the target.
	Leftover string `json:"leftover,omitempty"`
	// Rows is how many staged rows a skip gave up.
	Rows int64 `json:"rows,omitempty"`
	// Letters is how many were fed or discarded, also when an error ended that.
	Letters int64 `json:"letters,omitempty"`
}

func (a api) timelines(r *request) error {
	sinks, err := a.Host.Journal.Sinks(r.Context(), r.tenant, "")
	if err != nil {
		return err
	}
	return reply(r.w, Timelines{append([]journal.Sink{}, sinks...)})
}

func (a api) onSink(serve func(*request, *operator.Subject) error) func(*request) error {
	return func(r *request) error {
		subject, err := operator.Find(r.Context(), a.Host, r.PathValue("id"))
		if err != nil {
			return err
		} else if !r.sees(subject.Tenant) {
			return operator.ErrNoSink
		}
		return serve(r, subject)
	}
}

func (a api) onOrder(carryOut func(*request, *operator.Subject, Order) (Outcome, error)) func(*request) error {
	return a.onSink(func(r *request, subject *operator.Subject) error {
		body, err := r.upTo(maxOrder)
		if err != nil {
			return err
		}
		var order Order
		if err := decodeStrictly(body, &order); err != nil {
			return err
		}
		outcome, err := carryOut(r, subject, order)
		if err != nil {
			return partial{err, outcome}
		}
		return reply(r.w, outcome)
	})
}

func history(r *request, subject *operator.Subject) error {
	epochs, err := subject.History(r.Context())
	if err != nil {
		return err
	}
	return reply(r.w, Timeline{Sink: subject.Sink, Epochs: append([]journal.Entry{}, epochs...)})
}

var errEnough = errors.New("the limit is reached")

func export(r *request, subject *operator.Subject) error {
	left, err := r.limit()
	if err = errors.Join(err, r.hold(quota.Streams, 1)); err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	encoder, begun := json.NewEncoder(r.w), false
	encoder.SetEscapeHTML(false)
	err = subject.Export(r.Context(), func(letter operator.Letter) error {
		if left--; left < 0 && r.URL.Query().Has("limit") {
			return errEnough
		}
		begun = true
		return encoder.Encode(letter)
	})
	if errors.Is(err, errEnough) {
		return nil
	} else if err != nil && begun {
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
	return err
}

func (o Outcome) leaving(leftover error) Outcome {
	if leftover != nil {
		o.Leftover = leftover.Error()
	}
	return o
}

func skip(r *request, subject *operator.Subject, order Order) (Outcome, error) {
	if order.Epoch == nil {
		return Outcome{}, abi.Errorf(abi.BadData, "the request names no epoch")
	}
	rows, leftover, err := subject.Skip(r.Context(), *order.Epoch, order.Set, order.Force)
	return Outcome{Rows: rows}.leaving(leftover), err
}

func forget(r *request, subject *operator.Subject, order Order) (Outcome, error) {
	leftover, err := subject.Forget(r.Context(), order.Set, order.Force)
	return Outcome{}.leaving(leftover), err
}

// chosen returns nil for all letters, which an order must ask for in so many words.
func (o Order) chosen() []operator.Letter {
	if o.All {
		return nil
	}
	return append([]operator.Letter{}, o.Letters...)
}

func feed(r *request, subject *operator.Subject, order Order) (Outcome, error) {
	n, err := subject.Feed(r.Context(), order.chosen(), order.Set)
	return Outcome{Letters: n}, err
}

func discard(r *request, subject *operator.Subject, order Order) (Outcome, error) {
	n, err := subject.Discard(r.Context(), order.chosen())
	return Outcome{Letters: n}, err
}

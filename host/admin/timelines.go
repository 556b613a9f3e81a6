package admin

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sinkhost/sinkhost/abi"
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

func (a api) routeTimelines(mux *http.ServeMux) {
	mux.HandleFunc("GET /v1/timelines", func(w http.ResponseWriter, r *http.Request) {
		sinks, err := a.host.Journal.Sinks(r.Context(), "")
		if err != nil {
			fail(w, Outcome{}, err)
			return
		}
		reply(w, Timelines{append([]journal.Sink{}, sinks...)})
	})
	mux.HandleFunc("GET /v1/timelines/{id}", a.onSink(history))
	mux.HandleFunc("GET /v1/timelines/{id}/dead-letters", a.onSink(export))
	mux.HandleFunc("POST /v1/timelines/{id}/skip", a.onOrder(skip))
	mux.HandleFunc("POST /v1/timelines/{id}/forget", a.onOrder(forget))
	mux.HandleFunc("POST /v1/timelines/{id}/dead-letters/feed", a.onOrder(feed))
	mux.HandleFunc("POST /v1/timelines/{id}/dead-letters/discard", a.onOrder(discard))
}

func (a api) onSink(handle func(http.ResponseWriter, *http.Request, *operator.Subject)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		subject, err := operator.Find(r.Context(), a.host, r.PathValue("id"))
		if err != nil {
			fail(w, Outcome{}, err)
			return
		}
		handle(w, r, subject)
	}
}

func (a api) onOrder(carryOut func(*http.Request, *operator.Subject, Order) (Outcome, error)) http.HandlerFunc {
	return a.onSink(func(w http.ResponseWriter, r *http.Request, subject *operator.Subject) {
		var order Order
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrder))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&order); err != nil {
			fail(w, Outcome{}, abi.Errorf(abi.BadData, "the request's body: %w", err))
		} else if outcome, err := carryOut(r, subject, order); err != nil {
			fail(w, outcome, err)
		} else {
			reply(w, outcome)
		}
	})
}

func fail(w http.ResponseWriter, outcome Outcome, err error) {
	code := http.StatusInternalServerError
	switch kind := abi.KindOf(err); {
	case errors.Is(err, operator.ErrNoSink):
		code = http.StatusNotFound
	case kind == abi.InvalidConfig || kind == abi.BadData:
		code = http.StatusBadRequest
	case kind == abi.Denied:
		code = http.StatusForbidden
	case kind == abi.TargetMismatch || kind == abi.Fenced:
		code = http.StatusConflict
	case kind == abi.Retryable || kind == abi.OutcomeUnknown:
		code = http.StatusServiceUnavailable
	}
	outcome.Error = err.Error()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	reply(w, outcome)
}

func history(w http.ResponseWriter, r *http.Request, subject *operator.Subject) {
	epochs, err := subject.History(r.Context())
	if err != nil {
		fail(w, Outcome{}, err)
		return
	}
	reply(w, Timeline{Sink: subject.Sink, Epochs: append([]journal.Entry{}, epochs...)})
}

func export(w http.ResponseWriter, r *http.Request, subject *operator.Subject) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	encoder, begun := json.NewEncoder(w), false
	encoder.SetEscapeHTML(false)
	err := subject.Export(r.Context(), func(letter operator.Letter) error {
		begun = true
		return encoder.Encode(letter)
	})
	if err != nil && begun {
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	} else if err != nil {
		fail(w, Outcome{}, err)
	}
}

func (o Outcome) leaving(leftover error) Outcome {
	if leftover != nil {
		o.Leftover = leftover.Error()
	}
	return o
}

func skip(r *http.Request, subject *operator.Subject, order Order) (Outcome, error) {
	if order.Epoch == nil {
		return Outcome{}, abi.Errorf(abi.BadData, "the request names no epoch")
	}
	rows, leftover, err := subject.Skip(r.Context(), *order.Epoch, order.Set, order.Force)
	return Outcome{Rows: rows}.leaving(leftover), err
}

func forget(r *http.Request, subject *operator.Subject, order Order) (Outcome, error) {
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

func feed(r *http.Request, subject *operator.Subject, order Order) (Outcome, error) {
	n, err := subject.Feed(r.Context(), order.chosen(), order.Set)
	return Outcome{Letters: n}, err
}

func discard(r *http.Request, subject *operator.Subject, order Order) (Outcome, error) {
	n, err := subject.Discard(r.Context(), order.chosen())
	return Outcome{Letters: n}, err
}

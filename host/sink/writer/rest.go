package writer

import "time"

// restAfter is longer than the usual time between checkpoints, so that a steady stream never rests.
const restAfter = 2 * time.Second

// rest is the timer after which a writer without rows gives back the memory of busier times. It is
// armed only while the writer holds no rows and the connector has no epoch open.
type rest struct {
	timer *time.Timer
	due   chan struct{} // nil unless armed
}

func (r *rest) arm() {
	due := make(chan struct{})
	r.due, r.timer = due, time.AfterFunc(restAfter, func() { close(due) })
}

func (r *rest) disarm() {
	if r.due != nil {
		r.timer.Stop()
		r.due = nil
	}
}

func (w *Writer) restIfDue() {
	select {
	case <-w.rest.due:
	default:
		return
	}
	w.rest.disarm()
	if w.release(); w.disposable {
		w.delivery.disconnect()
	}
}

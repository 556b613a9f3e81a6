package journal

import (
	"context"
	"time"

	"github.com/sinkhost/sinkhost/internal/randomid"
)

// mailKept is how long an order outlives a sender that has died.
const mailKept = time.Hour

// Mail is an order on its way to the host that holds a pipeline.
type Mail struct {
	ID, Pipeline string
	Body         []byte
}

// Post leaves an order for whoever holds the pipeline, to be withdrawn by its sender.
func (j *Journal) Post(ctx context.Context, pipeline string, body []byte) (id string, err error) {
	id = randomid.New()
	return id, j.transact(ctx, func(t *txn) error {
		t.exec(`DELETE FROM sinkhost_mail WHERE sent_at < `+j.dialect.now+` - $1`, mailKept.Milliseconds())
		t.exec(`INSERT INTO sinkhost_mail (id, pipeline, body, sent_at) VALUES ($1, $2, $3, `+j.dialect.now+`)`, id, pipeline, body)
		return nil
	})
}

// Collect returns the recent orders for the pipelines that this host holds, each once.
func (j *Journal) Collect(ctx context.Context, within time.Duration) (mail []Mail, err error) {
	err = j.transact(ctx, func(t *txn) error {
		var m Mail
		t.each(`UPDATE sinkhost_mail SET taken = 1 WHERE taken = 0 AND sent_at > `+j.dialect.now+` - $2
			AND pipeline IN (SELECT id FROM sinkhost_pipelines WHERE holder = $1) RETURNING id, pipeline, body`,
			args(j.host, within.Milliseconds()), args(&m.ID, &m.Pipeline, &m.Body), func() { mail = append(mail, m) })
		return nil
	})
	return mail, err
}

// Answer says how an order has ended.
func (j *Journal) Answer(ctx context.Context, id string, answer []byte) error {
	return j.exec(ctx, `UPDATE sinkhost_mail SET answer = $2 WHERE id = $1`, id, answer)
}

// Answered returns an order's answer, or nil.
func (j *Journal) Answered(ctx context.Context, id string) (answer []byte, err error) {
	err = j.transact(ctx, func(t *txn) error {
		t.one(`SELECT answer FROM sinkhost_mail WHERE id = $1`, args(id), &answer)
		return nil
	})
	return answer, err
}

// Withdraw removes an order, carried out or not.
func (j *Journal) Withdraw(ctx context.Context, id string) error {
	return j.exec(ctx, `DELETE FROM sinkhost_mail WHERE id = $1`, id)
}

// Package retry paces the retries that a connector makes itself. Those are worth it where it can send
// less again than the host would, or can send it so that the target sees a repeat.
package retry

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// longest is where the doubling of waits stops.
const longest = 10 * time.Second

// Backoff counts the retries of one piece of work. Copy it for each.
type Backoff struct {
	// Left is how many retries remain, and Next the wait before the next one, which doubles.
	Left int
	Next time.Duration
}

// Wait sleeps before a retry, for atLeast if that is longer, and reports whether one is left. It sleeps
// for atLeast even if none is, since the host will try again.
func (b *Backoff) Wait(ctx context.Context, atLeast time.Duration) bool {
	again := b.Left > 0
	if again {
		atLeast = max(atLeast, b.Next+rand.N(b.Next/4+1))
		b.Left, b.Next = b.Left-1, max(b.Next, min(2*b.Next, longest))
	}
	select {
	case <-time.After(atLeast):
		return again
	case <-ctx.Done():
		return false
	}
}

// After returns the wait that a Retry-After header asks for, or 0. A date counts from the response's
// Date header if it has one, since the server's clock may differ from ours.
func After(retryAfter, date string) time.Duration {
	retryAfter = strings.TrimSpace(retryAfter)
	if retryAfter != "" && strings.Trim(retryAfter, "0123456789") == "" {
		seconds, _ := strconv.ParseUint(retryAfter, 10, 32) // too many give the most
		return time.Duration(seconds) * time.Second
	}
	until, ok := httpDate(retryAfter)
	if !ok {
		return 0
	}
	now, ok := httpDate(date)
	if !ok {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}

// httpDate stands in for http.ParseTime, whose package would add megabytes to connectors without HTTP.
func httpDate(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC1123, time.RFC850, time.ANSIC} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

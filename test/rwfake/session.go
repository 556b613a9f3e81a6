package rwfake

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	tableID   = "7"
	epochZero = 1_617_235_200_000
	// name is one of a schema and an object, of which only the second is kept.
	name = `(?:"public"\.)?("(?:[^"]|"")+"|\w+)`
)

type session struct {
	*Server
	cursor *cursor
}

var statements = map[*regexp.Regexp]func(s *session, parts []string) (result, error){
	regexp.MustCompile(`^SET (timezone|visibility_mode) = '\w+'$`): func(*session, []string) (result, error) { return result{}, nil },
	regexp.MustCompile(`^FLUSH$`): func(s *session, _ []string) (result, error) {
		s.flush()
		return result{}, nil
	},
	regexp.MustCompile(`^SELECT committed_epoch FROM rw_catalog.rw_hummock_snapshot WHERE table_id = ` + tableID + `$`): func(s *session, _ []string) (result, error) {
		return result{[]string{"committed_epoch"}, [][]any{{fmt.Sprint((s.durable - epochZero) << 16)}}}, nil
	},
	regexp.MustCompile(`^SELECT o.\* FROM rw_catalog.(\w+) o JOIN .* WHERE s.name = '((?:[^']|'')*)' AND o.name = '((?:[^']|'')*)'$`):  (*session).findObject,
	regexp.MustCompile(`^SELECT name, data_type, is_hidden, is_primary_key FROM rw_catalog.rw_columns WHERE relation_id = ` + tableID): (*session).listColumns,
	regexp.MustCompile(`^CREATE SUBSCRIPTION ` + name + ` FROM ` + name + ` WITH \(retention = '(\d+) seconds'\)$`):                    (*session).create,
	regexp.MustCompile(`^DROP SUBSCRIPTION IF EXISTS ` + name + `$`): func(s *session, parts []string) (result, error) {
		delete(s.subscriptions, unquote(parts[1]))
		return result{}, nil
	},
	regexp.MustCompile(`^DECLARE changes SUBSCRIPTION CURSOR FOR ` + name + ` (?:FULL|SINCE (\d+))$`): (*session).declare,
	regexp.MustCompile(`^FETCH (\d+) FROM changes( WITH \(timeout = '\d+s'\))?$`):                     (*session).fetch,
}

func unquote(identifier string) string {
	if identifier[0] != '"' {
		return strings.ToLower(identifier)
	}
	return strings.ReplaceAll(identifier[1:len(identifier)-1], `""`, `"`)
}

func (s *session) run(statement string) (result, error) {
	var hook func(string) error
	if s.locked(func() { hook = s.hook }); hook != nil {
		if err := hook(statement); err != nil {
			return result{}, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for pattern, answer := range statements {
		if parts := pattern.FindStringSubmatch(statement); parts != nil {
			return answer(s, parts)
		}
	}
	return result{}, errors.New("sql parser error: " + statement)
}

func letter(b bool) string { return strconv.FormatBool(b)[:1] }

func (s *session) findObject(parts []string) (result, error) {
	answer, object := result{columns: []string{"id", "definition", "append_only"}}, strings.ReplaceAll(parts[3], "''", "'")
	if sub := s.subscriptions[object]; parts[2] == "public" && parts[1] == "rw_subscriptions" && sub != nil {
		answer.rows = [][]any{{strconv.Itoa(sub.id), sub.definition, nil}}
	} else if parts[2] == "public" && parts[1] == "rw_tables" && object == "orders" {
		answer.rows = [][]any{{tableID, "CREATE TABLE orders", letter(s.appendOnly)}}
	}
	return answer, nil
}

func (s *session) listColumns([]string) (result, error) {
	answer := result{columns: []string{"name", "data_type", "is_hidden", "is_primary_key"}}
	for _, c := range s.columns {
		answer.rows = append(answer.rows, []any{c.Name, c.Type, letter(c.Hidden), letter(c.Key)})
	}
	answer.rows = append(answer.rows, []any{"_rw_timestamp", "timestamp with time zone", "t", "f"})
	return answer, nil
}

func (s *session) create(parts []string) (result, error) {
	if s.subscriptions[unquote(parts[1])] != nil {
		return result{}, errors.New("catalog error: subscription with name " + parts[1] + " exists")
	}
	seconds, _ := strconv.ParseInt(parts[3], 10, 64)
	s.checkpoint()
	s.lastID++
	s.subscriptions[unquote(parts[1])] = &subscription{100 + s.lastID, s.now, 1000 * seconds, parts[0]}
	return result{}, nil
}

func (s *session) declare(parts []string) (result, error) {
	sub := s.subscriptions[unquote(parts[1])]
	since, _ := strconv.ParseInt(parts[2], 10, 64)
	switch {
	case sub == nil:
		return result{}, errors.New("catalog error: subscription not found: " + parts[1])
	case s.cursor != nil:
		return result{}, errors.New("catalog error: cursor `changes` already exists")
	case since > s.now:
		return result{}, errors.New("catalog error: rw_timestamp is too large")
	case parts[2] != "" && since < s.now-sub.retention:
		return result{}, errors.New("catalog error: rw_timestamp is too small")
	}
	s.cursor = &cursor{name: unquote(parts[1]), subscription: sub, columns: s.columns, next: since, dies: s.now + sub.retention}
	if parts[2] == "" {
		s.cursor.load(s.snapshot(), nil)
		s.cursor.next = s.visible + 1
	}
	return result{}, nil
}

// fetch waits for less than its timeout, to keep tests short.
func (s *session) fetch(parts []string) (result, error) {
	count, _ := strconv.Atoi(parts[1])
	if s.cursor == nil {
		return result{}, errors.New("cannot find cursor `changes`")
	}
	for waits := 0; ; waits++ {
		answer, err := s.cursor.fetch(&s.table, min(count, s.limit))
		if err != nil || len(answer.rows) > 0 || parts[2] == "" || waits == 5 {
			return answer, err
		}
		s.mu.Unlock()
		time.Sleep(2 * time.Millisecond)
		s.mu.Lock()
	}
}

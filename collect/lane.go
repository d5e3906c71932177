package collect

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardtop/shardtop/model"
)

// A lane sends small pipelines on a node's one connection, between its polls, within a budget of its time.
//
// What a pipeline has cost is its round trip less the shortest that was seen. That includes the wait behind other
// clients, so a node that is short of time gets less.
type lane struct {
	*poller
	node   string  // Member.ID
	budget float64 // from 0 to 1

	info      model.Info // of its last poll
	shortest  time.Duration
	notBefore time.Time

	gauged   model.Info    // when its load was last measured
	used     time.Duration // since then
	yielding bool
}

const (
	// Above busyPercent of its engine, not counting the scan, a node gives only a fraction of the budget.
	busyPercent, busyFraction = 70, 0.2
	leastCost                 = time.Microsecond      // of a command, however short the round trip
	mostCost                  = 50 * time.Millisecond // of a pipeline: a longer wait is another client's doing
	// maxPipeline stays below the length for which the client library would want a second connection.
	maxPipeline = 1000
)

// send runs requests in a database. It fails if the context ends or the connection does; other errors are in the replies.
func (l *lane) send(ctx context.Context, db int, requests ...request) ([]reply, error) {
	var replies []reply
	for chunk := range slices.Chunk(requests, maxPipeline) {
		if err := pause(ctx, time.Until(l.notBefore)); err != nil {
			return nil, err
		}
		more, err := l.sendNow(db, chunk)
		if err != nil {
			return nil, err
		} else if len(chunk) == len(requests) {
			return more, nil
		}
		replies = append(replies, more...)
	}
	return replies, nil
}

func pause(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-ctx.Done():
		case <-timer.C:
		}
	}
	return ctx.Err()
}

func (l *lane) sendNow(db int, requests []request) ([]reply, error) {
	l.turn.Lock()
	defer l.turn.Unlock()
	if l.link == nil {
		return nil, errNotConnected
	}
	l.gauge()
	if l.clustered && l.info.Role() == model.Replica && l.readOnly != l.link {
		l.readOnly = l.link
		l.do(readOnly.with())
	}
	if db != 0 {
		if err := l.do(selectDB.with(strconv.Itoa(db)))[0].err; err != nil {
			return slices.Repeat([]reply{{err: err}}, len(requests)), nil
		}
		defer l.do(selectDB.with("0"))
	}
	if requests[0].verb == randomField { // the one command here that would count as a use of its key
		if err := l.do(noTouch.with("ON"))[0].err; err != nil {
			return slices.Repeat([]reply{{err: err}}, len(requests)), nil
		}
	}
	began := time.Now()
	replies := l.do(requests...)
	l.pay(time.Since(began), len(requests))
	if l.link == nil {
		return nil, errNotConnected
	}
	for i := range replies {
		l.bookLookup(requests[i].verb, &replies[i])
	}
	return replies, nil
}

func (l *lane) pay(took time.Duration, commands int) {
	if l.shortest == 0 || took < l.shortest {
		l.shortest = took
	}
	cost, budget := min(took-l.shortest, mostCost)+time.Duration(commands)*leastCost, l.budget
	if l.yielding {
		budget *= busyFraction
	}
	l.used += cost
	l.notBefore = time.Now().Add(time.Duration(float64(cost) * (1/budget - 1)))
}

// gauge takes note of the last poll, and of the node's load over the last half second or more.
func (l *lane) gauge() {
	l.info = l.lastInfo
	micros := l.info.Num(model.ServerTimeMicros) - l.gauged.Num(model.ServerTimeMicros)
	if micros < 500e3 {
		return
	}
	own := min(float64(l.used.Microseconds())/micros, l.budget)
	l.yielding = model.EnginePercent(l.gauged, l.info)-100*own > busyPercent
	l.gauged, l.used = l.info, 0
}

// bookLookup counts what a command has added to the node's hits and misses, so that the model can take it out.
func (s *session) bookLookup(v verb, r *reply) {
	switch v {
	case keyType, keyTTL, idleTime, frequency, randomField, fieldTTL:
		if r.err != nil && !strings.Contains(r.err.Error(), "policy") && errorCode(r.err) != "WRONGTYPE" {
			return // refused before the lookup
		} else if r.err == nil && (r.IsNil() || v == keyType && str(r.ValkeyMessage) == "none" || v == keyTTL && integer(r.ValkeyMessage) == -2) {
			s.spent.misses++
		} else {
			s.spent.hits++
		}
	default:
	}
}

// aboutKey reports whether an error reply concerns one key or the eviction policy, and not the command as such.
func aboutKey(err error) bool {
	code, text := errorCode(err), err.Error()
	return code == "WRONGTYPE" || code == "NOPERM" && strings.Contains(text, "to access") || strings.Contains(text, "maxmemory policy")
}

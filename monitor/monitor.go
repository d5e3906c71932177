// Package monitor runs the one loop (frame, derive, judge, record, publish) and serves its Moments by time.
package monitor

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/shardtop/shardtop/model"
)

// A Collector polls servers.
type Collector interface {
	Run(ctx context.Context, yield func(*model.Frame)) error
	Ask(...model.Request)
	SetInterval(time.Duration)
}

// A Judge returns a Moment's alerts, and the evidence that it wants.
type Judge interface {
	Judge(*model.Moment) ([]model.Alert, []model.Request)
}

// keptRounds bounds how far back At reaches.
const keptRounds = 120

// A Monitor serves the Moments of a deployment. It is safe for concurrent use.
type Monitor struct {
	collector Collector
	judge     Judge
	changed   chan struct{}

	mu      sync.Mutex
	moments []*model.Moment
	history model.History
	journal model.Journal
	marks   []model.Mark
}

// NewLive returns a Monitor that watches servers once Run is called.
func NewLive(c Collector, judge Judge) *Monitor {
	return &Monitor{collector: c, judge: judge, changed: make(chan struct{}, 1)}
}

// Run watches until ctx ends or each, which may be nil, fails. It may be called once.
func (m *Monitor) Run(ctx context.Context, each func(*model.Moment) error) error {
	defer close(m.changed)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var deriver model.Deriver
	var failure error
	err := m.collector.Run(ctx, func(f *model.Frame) {
		if failure != nil {
			return
		}
		m.mu.Lock()
		f.Marks, m.marks = m.marks, nil
		m.mu.Unlock()
		moment := deriver.Derive(f)
		var wanted []model.Request
		moment.Alerts, wanted = m.judge.Judge(moment)
		m.collector.Ask(wanted...)
		m.publish(moment)
		if each != nil {
			if failure = each(moment); failure != nil {
				stop()
			}
		}
	})
	return errors.Join(failure, err)
}

func (m *Monitor) publish(moment *model.Moment) {
	m.mu.Lock()
	m.moments = append(m.moments[max(0, len(m.moments)-keptRounds+1):], moment)
	m.history.Add(moment)
	m.journal.Add(moment)
	m.mu.Unlock()
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *Monitor) kept() []*model.Moment {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clip(m.moments)
}

// Changed is signalled after each round, and closed when Run ends.
func (m *Monitor) Changed() <-chan struct{} { return m.changed }

// Live reports whether the Moments come from servers.
func (m *Monitor) Live() bool { return m.collector != nil }

// Latest returns the last Moment, or nil before the first.
func (m *Monitor) Latest() *model.Moment {
	if kept := m.kept(); len(kept) > 0 {
		return kept[len(kept)-1]
	}
	return nil
}

// Span returns the times of the first and last rounds that At can reach.
func (m *Monitor) Span() (from, to time.Time) {
	if kept := m.kept(); len(kept) > 0 {
		return kept[0].Time, kept[len(kept)-1].Time
	}
	return from, to
}

// At returns the last round at or before t, or else the first.
func (m *Monitor) At(t time.Time) (*model.Moment, error) { return m.near(t, -1) }

// After returns the first round after t, or else the last.
func (m *Monitor) After(t time.Time) (*model.Moment, error) { return m.near(t, 0) }

func (m *Monitor) near(t time.Time, offset int) (*model.Moment, error) {
	kept := m.kept()
	if len(kept) == 0 {
		return nil, errors.New("no round has closed yet")
	}
	i := sort.Search(len(kept), func(i int) bool { return kept[i].Time.After(t) })
	return kept[min(max(i+offset, 0), len(kept)-1)], nil
}

// Moments yields the rounds between two times, both included. A zero time is that end of the span.
func (m *Monitor) Moments(from, to time.Time) iter.Seq2[*model.Moment, error] {
	return func(yield func(*model.Moment, error) bool) {
		for _, moment := range m.kept() {
			if !moment.Time.Before(from) && (to.IsZero() || !moment.Time.After(to)) && !yield(moment, nil) {
				return
			}
		}
	}
}

// Series returns a charted metric's extent in each of so many columns of the time after from, up to to.
func (m *Monitor) Series(shard string, metric model.Metric, from, to time.Time, columns int) []model.Extent {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.history.Series(shard, metric, from, to, columns)
}

// Journal returns the incidents and events of the whole span.
func (m *Monitor) Journal() model.Journal {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.journal.Snapshot()
}

// Log returns the latest commands that were seen logged up to a time, oldest first.
func (m *Monitor) Log(until time.Time) []model.Logged {
	log := m.Journal().Log
	return log[:sort.Search(len(log), func(i int) bool { return log[i].Seen.After(until) })]
}

// Recording returns where the rounds are being written, or "", and any failure to write them.
func (m *Monitor) Recording() (path string, err error) { return "", nil }

// Ask passes requests for evidence to the servers.
func (m *Monitor) Ask(requests ...model.Request) { m.collector.Ask(requests...) }

// SetInterval changes the time between rounds.
func (m *Monitor) SetInterval(d time.Duration) { m.collector.SetInterval(d) }

// Mark leaves a note on the timeline.
func (m *Monitor) Mark(at time.Time, note string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.marks = append(m.marks, model.Mark{Time: at, Note: note})
	return nil
}

// Package monitor runs the one loop (frame, derive, judge, record, publish), and serves Moments by time, from live
// servers and from recordings alike.
package monitor

import (
	"errors"
	"iter"
	"sort"
	"sync"
	"time"

	"github.com/shardtop/shardtop/model"
	"github.com/shardtop/shardtop/record"
)

// A Monitor serves the Moments of a deployment. It is safe for concurrent use.
type Monitor struct {
	recording *record.Recording
	path      string // of a replay
	live      *live  // nil in a replay

	seeking sync.Mutex // apart from mu, so that a seek never holds up a round
	cursor  *record.Cursor

	mu      sync.Mutex
	latest  *model.Moment
	journal model.Journal
	history model.History // of a live run
}

// Open returns a Monitor over a recording, as far as that has been written.
func Open(path string) (*Monitor, error) {
	recording, err := record.Open(path)
	if err != nil {
		return nil, err
	}
	return Replay(path, recording), nil
}

// Replay returns a Monitor over a recording that came from path, which may be "".
func Replay(path string, recording *record.Recording) *Monitor {
	return &Monitor{recording: recording, path: path, cursor: recording.NewCursor(), journal: recording.Journal()}
}

// Live reports whether the Moments come from servers.
func (m *Monitor) Live() bool { return m.live != nil }

// Latest returns the last Moment, or nil if there is none.
func (m *Monitor) Latest() *model.Moment {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.latest == nil && !m.Live() {
		_, to := m.recording.Span()
		m.latest, _ = m.recording.NewCursor().At(to) // Recording tells of the damage
	}
	return m.latest
}

// newest returns the last Moment of a live run, or nil.
func (m *Monitor) newest() *model.Moment {
	if m.Live() {
		return m.Latest()
	}
	return nil
}

// Span returns the times of the first and last rounds that At can reach.
func (m *Monitor) Span() (from, to time.Time) {
	from, to = m.recording.Span()
	if newest := m.newest(); newest != nil && from.IsZero() {
		return newest.Time, newest.Time
	} else if newest != nil {
		to = newest.Time
	}
	return from, to
}

// At returns the last round at or before t, or else the first.
func (m *Monitor) At(t time.Time) (*model.Moment, error) { return m.seek(t, m.cursor.At) }

// After returns the first round after t, or else the last.
func (m *Monitor) After(t time.Time) (*model.Moment, error) { return m.seek(t, m.cursor.After) }

func (m *Monitor) seek(t time.Time, move func(time.Time) (*model.Moment, error)) (*model.Moment, error) {
	if newest := m.newest(); newest != nil && !t.Before(newest.Time) {
		return newest, nil
	}
	m.seeking.Lock()
	defer m.seeking.Unlock()
	return move(t)
}

// Moments yields the rounds between two times, both included. A zero time is that end of the span.
// It passes over damage, which the next Moment reports as an event.
func (m *Monitor) Moments(from, to time.Time) iter.Seq2[*model.Moment, error] {
	return func(yield func(*model.Moment, error) bool) {
		cursor := m.recording.NewCursor()
		for last := from.Add(-time.Nanosecond); ; {
			moment, err := cursor.After(last)
			if err != nil {
				yield(nil, err)
				return
			}
			if !moment.Time.After(last) || !to.IsZero() && moment.Time.After(to) || !yield(moment, nil) {
				return
			}
			last = moment.Time
		}
	}
}

// History is exact to the round for fineHistory. In a longer view than fineView, that no longer shows.
const fineHistory, fineView = 4 * time.Minute, 20 * time.Minute

// Series returns a charted metric's extent in each of so many columns of the time after from, up to to.
func (m *Monitor) Series(shard string, metric model.Metric, from, to time.Time, columns int) []model.Extent {
	m.mu.Lock()
	series := m.history.Series(shard, metric, from, to, columns)
	m.mu.Unlock()
	newest := m.newest()
	if newest != nil && (!to.Before(newest.Time) || newest.Time.Sub(from) < fineHistory || to.Sub(from) > fineView) {
		return series
	}
	recorded := make([]model.Extent, len(series))
	for i := range recorded {
		recorded[i] = model.Gap()
	}
	m.recording.Draw(recorded, shard, metric, from, to)
	for i, e := range recorded {
		if e.Known() {
			series[i] = e
		}
	}
	return series
}

// Journal returns the incidents and events of the whole span. Its Log is only that of a live run: see Log.
func (m *Monitor) Journal() model.Journal {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.recording.Annotate(m.journal.Snapshot())
}

// Log returns the latest commands that were seen logged up to a time, oldest first.
func (m *Monitor) Log(until time.Time) []model.Logged {
	if m.Live() {
		m.mu.Lock()
		log := m.journal.Log
		m.mu.Unlock()
		n := sort.Search(len(log), func(i int) bool { return log[i].Seen.After(until) })
		if len(log) < model.MaxLogged || n >= len(log)/2 {
			return log[:n:n]
		}
	}
	m.seeking.Lock()
	defer m.seeking.Unlock()
	return m.cursor.Log(until)
}

// Recording returns the path of the recording, or "" if there is none, and any failure to write or read it.
func (m *Monitor) Recording() (path string, err error) {
	if m.Live() {
		path, _, err = m.live.recorder.Status()
		return path, err
	}
	if damage := m.Damage(); len(damage) > 0 {
		err = damage[0]
	}
	return m.path, err
}

// Damage lists the unreadable stretches of the recording that have been found so far.
func (m *Monitor) Damage() []record.Damage { return m.recording.Damage() }

// Mark leaves a note on the timeline, and in the recording.
func (m *Monitor) Mark(at time.Time, note string) error {
	mark := model.Mark{Time: at.UTC().Truncate(time.Microsecond), Note: note}
	if !m.Live() {
		return m.recording.Mark(mark)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.live.marks = append(m.live.marks, mark)
	return nil
}

// Save copies the recording so far into a new file.
func (m *Monitor) Save(path string) error {
	if from, _ := m.recording.Span(); from.IsZero() {
		return errors.New("nothing has been recorded yet")
	}
	return m.recording.Save(path)
}

// Package alerts turns Moments into verdicts: which shard is in trouble, why, and what to do.
//
// Each rule looks at one round and returns a finding or nothing. The Judge holds findings before it opens and closes
// them, files effects under their cause, and joins shards with one trouble into one line. It does no I/O and reads
// no clock. No rule needs to have seen the healthy past.
package alerts

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardtop/shardtop/model"
)

// A finding is what a rule sees in one round.
type finding struct {
	severity model.Severity
	variant  string        // tells apart the troubles of one kind, which do not share a line
	score    float64       // higher is worse, within a variant
	nodes    []*model.Node // the first is asked about the topics
	metrics  []model.Metric
	topics   []model.Topic

	since       time.Time // when it began, if that is known to be before this round
	hold        float64   // seconds
	lingers     bool      // over in a moment, so it stays up for longer to be read
	follows     []string  // kinds on the same shard that would explain it, the likeliest first
	followsAny  []string  // the same, on any shard
	explainWith func(*verdict)
}

// A rule finds one kind of trouble, in each shard or else in the whole deployment.
type rule struct {
	kind  string
	shard func(*shard) *finding
	whole func(*round) *finding
	// rates says that a finding speaks of the whole interval before its round, and needs figures to be absent.
	rates bool
}

type subject struct{ kind, shard string }

// A track follows one kind of trouble on one shard from its first finding until well after its close.
type track struct {
	subject
	*finding
	round *round // of the finding
	rates bool
	rank  int // of its kind

	since, seen, criticalAt, asked, opened, closed time.Time
	heldSeconds, goneSeconds                       float64
	open, dipped                                   bool
	returns                                        int // times that it came back soon after closing
	id                                             int // of the line that it last led
	told                                           *model.Alert
}

// A Judge raises the alerts of one deployment. It is not safe for concurrent use.
type Judge struct {
	config Config
	rules  []rule

	window        window
	began, judged time.Time
	mode          model.Mode
	covered       bool               // every slot had an owner in the round before
	memories      map[string]*memory // by shard
	tracks        map[subject]*track
	lastID        int
	alerts        []model.Alert
}

// NewJudge returns a Judge that has seen nothing.
func NewJudge(config Config) *Judge {
	return &Judge{
		config: config, memories: map[string]*memory{}, tracks: map[subject]*track{},
		rules: slices.DeleteFunc(rules(), func(r rule) bool { return config.Off(r.kind) }),
	}
}

// Judge takes the next Moment. It returns the open alerts, worst first, and what to ask the affected nodes.
func (j *Judge) Judge(m *model.Moment) ([]model.Alert, []model.Request) {
	if m = j.window.add(m, j.judged); m == nil {
		return j.alerts, nil
	}
	if m.Mode != j.mode { // until the first address answers, the deployment is only that address
		j.mode, j.began = m.Mode, m.Time
		clear(j.memories)
	}
	r := j.newRound(m)
	for _, rule := range j.rules {
		if rule.whole != nil {
			j.note(r, rule, "", rule.whole(r))
			continue
		}
		for i := range r.shards {
			s := &r.shards[i]
			t := j.tracks[subject{rule.kind, s.Name}]
			s.open = t != nil && t.open
			j.note(r, rule, s.Name, rule.shard(s))
		}
	}
	active := j.age(r)
	for i := range r.shards {
		r.shards[i].learn()
	}
	j.judged, j.covered, j.alerts = m.Time, r.ownedSlots == model.SlotCount, j.lines(active, m.Time)
	return j.alerts, append(requests(active, m.Time), bursts(active, m.Time)...)
}

// Undecided reports whether a trouble that would page somebody has been found, and has yet to last long enough.
func (j *Judge) Undecided() bool {
	for _, t := range j.tracks {
		if t.finding != nil && !t.open && t.severity > model.Notice {
			return true
		}
	}
	return false
}

// slackSeconds lets a hold of whole seconds end on time, though rounds do not begin exactly on theirs.
const slackSeconds = 0.25

// note advances a track by one round with a finding.
func (j *Judge) note(r *round, rule rule, shard string, f *finding) {
	if f == nil {
		return
	}
	key := subject{rule.kind, shard}
	t := j.tracks[key]
	if t == nil {
		t = &track{subject: key, rates: rule.rates, rank: rank[rule.kind]}
		j.tracks[key] = t
	}
	if t.finding != nil || rule.rates {
		t.heldSeconds += r.seconds
	}
	if t.finding == nil {
		t.since = cmp.Or(f.since, r.Time.Add(-duration(t.heldSeconds)))
	}
	if !f.since.IsZero() {
		t.heldSeconds = r.Time.Sub(f.since).Seconds()
	}
	// The last interval of a trouble holds only part of it, and its figures should not be the ones that remain.
	t.dipped = t.open && t.rates && !t.dipped && f.variant == t.variant && f.severity <= t.severity && f.score < 0.8*t.score
	if !t.dipped {
		t.finding, t.round, t.told = f, r, nil
	}
	t.seen, t.goneSeconds = r.Time, 0
	if !t.open && t.heldSeconds+slackSeconds >= f.hold {
		t.open, t.opened = true, r.Time
		if !t.closed.IsZero() {
			t.returns++
		}
	}
	if t.open && f.severity == model.Critical {
		t.criticalAt = r.Time
	}
}

const (
	// An alert that opens again within rememberClosed takes twice as long to close, up to maxDoublings times.
	rememberClosed = 2 * time.Minute
	maxDoublings   = 4
	// blindPatience is how long a track waits for a shard that gives no figures.
	blindPatience = 30 * time.Second
)

// age advances the tracks that had no finding, and returns all that are pending or open, worst first.
func (j *Judge) age(r *round) []*track {
	var active []*track
	for key, t := range j.tracks {
		switch s := r.byName[t.shard]; {
		case t.finding == nil:
			if r.Time.Sub(t.closed) > rememberClosed {
				delete(j.tracks, key)
			}
		case t.seen.Equal(r.Time):
		case t.rates && s != nil && !model.Known(s.Values[model.Ops]) && r.Time.Sub(t.seen) < blindPatience:
		case t.open:
			if t.goneSeconds += r.seconds; t.goneSeconds+slackSeconds >= j.clearSeconds(t) {
				t.close(r.Time)
			}
		default:
			// A gap costs a pending track only half its length, so that a trouble which comes and goes still opens.
			if t.heldSeconds -= r.seconds / 2; t.heldSeconds <= slackSeconds || !t.rates {
				t.close(t.closed)
			}
		}
		if t.finding != nil {
			active = append(active, t)
		}
	}
	slices.SortFunc(active, func(a, b *track) int {
		if order := cmp.Or(cmp.Compare(b.severity, a.severity), a.rank-b.rank, cmp.Compare(b.score, a.score)); order != 0 {
			return order
		}
		return cmp.Or(len(a.shard)-len(b.shard), cmp.Compare(a.shard, b.shard))
	})
	return active
}

func (j *Judge) clearSeconds(t *track) float64 {
	doublings := t.returns
	if t.lingers {
		doublings++
	}
	return j.config.values[clearSeconds] * float64(int(1)<<min(doublings, maxDoublings))
}

func (t *track) close(at time.Time) {
	*t = track{subject: t.subject, rates: t.rates, rank: t.rank, returns: t.returns, closed: at}
}

var rank = func() map[string]int {
	ranks := map[string]int{}
	for i, kind := range Kinds {
		ranks[kind] = i
	}
	return ranks
}()

const (
	// askedPerKind bounds the nodes that are probed when many shards have one trouble.
	askedPerKind = 3
	// A node is asked every round for askEagerly, and from then on every askAgain.
	askEagerly = 20 * time.Second
	askAgain   = 10 * time.Second
)

// requests starts asking while a finding is still pending, so that the answers are there when it opens.
func requests(active []*track, now time.Time) []model.Request {
	var list []model.Request
	asked := map[string]int{}
	for _, t := range active {
		if len(t.topics) == 0 || !t.seen.Equal(now) || !t.nodes[0].Answering() {
			continue
		}
		if asked[t.kind]++; asked[t.kind] > askedPerKind || now.Sub(t.since) > askEagerly && now.Sub(t.asked) < askAgain {
			continue
		}
		t.asked = now
		for _, topic := range t.topics {
			request := model.Request{Node: t.nodes[0].ID, Topic: topic}
			if (topic != model.TopicSlots || t.round.Mode == model.Cluster) && !slices.Contains(list, request) {
				list = append(list, request)
			}
		}
	}
	return list
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

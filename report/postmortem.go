package report

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/shardtop/shardtop/model"
)

// The most that a Postmortem keeps. It counts what it leaves out.
const (
	maxIncidents     = 2000 // the least severe and shortest go first
	maxEventsPerKind = 1000
)

// A Postmortem is the account of a stretch of a recording. The same Moments always give the same account.
type Postmortem struct {
	// Notes say what the Moments cannot, such as that the recording is damaged. They stand with the blind spots.
	Notes []string

	first, last *model.Moment // first is the earliest in which some node had answered
	from        time.Time
	rounds      int
	recent      []*round

	incidents []*study       // oldest first
	following map[int]*study // the open ones, by alert ID
	events    []model.Event
	eventsOf  map[model.EventKind]int

	incidentsOmitted, eventsOmitted int

	ledger
	logs  logTally
	heat  heat
	hunts hunts
}

// NewPostmortem reads the Moments once, oldest first, in memory that does not grow with their number.
func NewPostmortem(moments iter.Seq2[*model.Moment, error]) (*Postmortem, error) {
	p := &Postmortem{following: map[int]*study{}, eventsOf: map[model.EventKind]int{}, ledger: newLedger()}
	for m, err := range moments {
		if err != nil {
			return nil, err
		}
		p.add(m)
	}
	if p.rounds == 0 {
		return nil, errors.New("no round was recorded in that period")
	}
	for _, s := range p.incidents {
		if s.samples != nil {
			s.conclude(p.last.Time)
		}
	}
	p.trim()
	return p, nil
}

func (p *Postmortem) add(m *model.Moment) {
	if p.rounds == 0 {
		p.from = m.Time
	}
	if p.first == nil || undiscovered(p.first) && !undiscovered(m) {
		p.first = m
	}
	covered := p.cover(p.last, m)
	p.last = m
	p.rounds++

	p.count(m, covered)
	p.follow(m, roundOf(m, covered))
	p.logs.add(m, p.from)
	p.heat.add(m, covered)
	p.hunts.add(m)
	for _, e := range m.Events {
		if p.eventsOf[e.Kind]++; p.eventsOf[e.Kind] > maxEventsPerKind {
			p.eventsOmitted++
		} else {
			p.events = append(p.events, e)
		}
	}
}

// follow opens, updates and closes the incidents, and gives each its round.
func (p *Postmortem) follow(m *model.Moment, r *round) {
	for id, s := range p.following {
		if !slices.ContainsFunc(m.Alerts, func(a model.Alert) bool { return a.ID == id }) {
			s.Until = m.Time
			delete(p.following, id)
		}
	}
	for _, a := range m.Alerts {
		if s := p.following[a.ID]; s != nil {
			s.update(a, m.Time)
			continue
		}
		p.following[a.ID] = newStudy(a, m.Time, p.recent)
		p.incidents = append(p.incidents, p.following[a.ID])
	}
	for _, s := range p.incidents {
		if s.samples == nil {
			continue
		}
		if s.add(r); !s.Until.IsZero() && len(s.after) >= contextRounds {
			s.conclude(m.Time)
		}
	}
	// Twice the context, since an alert opens some rounds after the deviation that it dates from.
	p.recent = append(p.recent[max(0, len(p.recent)-2*contextRounds):], r)
	if len(p.incidents) > maxIncidents+maxIncidents/4 {
		p.trim()
	}
}

// ranked returns the incidents, the most severe first and then the longest.
func (p *Postmortem) ranked() []*study {
	length := func(s *study) time.Duration { return s.end(p.last.Time).Sub(s.Since) }
	return slices.SortedStableFunc(slices.Values(p.incidents), func(a, b *study) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(length(b), length(a)))
	})
}

func (p *Postmortem) trim() {
	least := map[*study]bool{}
	for _, s := range p.ranked()[min(maxIncidents, len(p.incidents)):] {
		if !s.Until.IsZero() {
			least[s] = true
		}
	}
	p.incidents = slices.DeleteFunc(p.incidents, func(s *study) bool { return least[s] })
	p.incidentsOmitted += len(least)
}

// Write writes the postmortem in any Format.
func (p *Postmortem) Write(w io.Writer, format Format) error {
	if format == JSON {
		return writeJSON(w, p.json())
	}
	return p.document().write(w, format)
}

type postmortemJSON struct {
	From             instant        `json:"from"`
	To               instant        `json:"to"`
	Rounds           int            `json:"rounds"`
	Summary          []string       `json:"summary"`
	Impact           []impact       `json:"impact"`
	Incidents        []incidentJSON `json:"incidents"`
	IncidentsOmitted int            `json:"incidents_omitted"`
	Events           []eventJSON    `json:"events"`
	EventsOmitted    int            `json:"events_omitted"`
	Keys             []keysJSON     `json:"keys,omitempty"`
	Logs             []*logGroup    `json:"logs"`
	LogLost          int            `json:"log_lost"`
	TopologyBefore   []shardLayout  `json:"topology_before"`
	TopologyAfter    []shardLayout  `json:"topology_after"`
	Changes          []change       `json:"changes"`
	Settings         []*settingUse  `json:"settings"`
	Replication      []*replication `json:"replication"`
	Failovers        []failover     `json:"failovers"`
	BlindSpots       []string       `json:"blind_spots"`
	Normal           []extreme      `json:"normal"`
}

type incidentJSON struct {
	alertJSON
	Opened  instant      `json:"opened"`
	Until   instant      `json:"until"`
	Figures []comparison `json:"figures"`
}

func (p *Postmortem) json() postmortemJSON {
	return postmortemJSON{
		From: instant{p.from}, To: instant{p.last.Time}, Rounds: p.rounds,
		Summary: each(p.summary(), func(f fact) string { return f.Text.String() }), Impact: p.impacts(),
		Incidents: each(p.incidents, func(s *study) incidentJSON {
			return incidentJSON{
				alertJSON: toAlertJSON(s.Alert), Opened: instant{s.opened}, Until: instant{s.Until},
				Figures: append([]comparison{}, s.comparisons...),
			}
		}),
		IncidentsOmitted: p.incidentsOmitted, Events: each(p.events, toEventJSON), EventsOmitted: p.eventsOmitted,
		Keys: each(p.hunts.reports, toKeysJSON), Logs: p.logs.sorted(), LogLost: p.logLost,
		TopologyBefore: layoutOf(p.first), TopologyAfter: layoutOf(p.last), Changes: changesOf(pairShards(p.first, p.last)),
		Settings: settingUses(p.last), Replication: p.replication, Failovers: p.failovers,
		BlindSpots: each(p.blindSpots(), model.Sentence.String), Normal: p.normal(),
	}
}

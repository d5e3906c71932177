package alerts

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/shardtop/shardtop/model"
)

// manyShards with one trouble share a line.
const manyShards = 3

// lines turns the open tracks into alerts, one for each cause.
func (j *Judge) lines(active []*track, now time.Time) []model.Alert {
	roots, effects := j.fileEffects(active, now)
	var alerts []model.Alert
	taken := map[int]bool{}
	for _, line := range group(roots) {
		var under []*track
		for _, t := range line {
			under = append(under, effects[t]...)
		}
		a := j.alert(line, now)
		for _, effect := range group(under) {
			addEffect(&a, j.alert(effect, now))
		}
		a.ID = j.identify(line, under, taken)
		alerts = append(alerts, a)
	}
	slices.SortStableFunc(alerts, func(a, b model.Alert) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), rank[a.Kind]-rank[b.Kind], a.ID-b.ID)
	})
	return alerts
}

// fileEffects returns the tracks that nothing explains, and for each of them all that it explains, however indirectly.
func (j *Judge) fileEffects(active []*track, now time.Time) (roots []*track, effects map[*track][]*track) {
	open := slices.DeleteFunc(slices.Clone(active), func(t *track) bool { return !t.open })
	worst := map[string]*track{}
	for _, t := range slices.Backward(slices.Concat(open, active)) {
		worst[t.kind] = t
	}
	causes, waiting := map[*track]*track{}, map[*track]bool{}
	root := func(t *track) *track {
		for causes[t] != nil {
			t = causes[t]
		}
		return t
	}
	for _, t := range open {
		var candidates []*track
		for _, kind := range t.follows {
			candidates = append(candidates, j.tracks[subject{kind, t.shard}])
		}
		for _, kind := range t.followsAny {
			candidates = append(candidates, worst[kind])
		}
		for _, cause := range candidates {
			if cause == nil || cause.finding == nil || cause.spent(now) || root(cause) == t || !explains(cause, t) {
				continue
			}
			if cause.open {
				causes[t] = cause
				break
			}
			// Its cause may be one round behind, and is worth that wait.
			waiting[t] = t.opened.Equal(now) && t.severity < model.Critical
		}
	}
	effects = map[*track][]*track{}
	for t := range causes {
		delete(waiting, root(t)) // its effects may be showing already
	}
	for _, t := range open {
		switch cause := root(t); {
		case cause != t:
			effects[cause] = append(effects[cause], t)
		case !t.spent(now) && !waiting[t]:
			roots = append(roots, t)
		}
	}
	return roots, effects
}

// spent says that a track was an effect and has ended. Once its cause has closed, it is no news.
func (t *track) spent(now time.Time) bool { return t.id == effectID && t.seen.Before(now) }

// explains keeps a warning from being buried under a notice. Only a reshard makes what follows from it harmless.
func explains(cause, effect *track) bool {
	return cause.severity > model.Notice || effect.severity == model.Notice ||
		cause.kind == Resharding && effect.severity < model.Critical
}

// group puts the tracks with one trouble on one line, if they are many or already share one. It keeps their order.
func group(tracks []*track) (lines [][]*track) {
	type trouble struct{ kind, variant string }
	alike := map[trouble][]*track{}
	for _, t := range tracks {
		key := trouble{t.kind, t.variant}
		alike[key] = append(alike[key], t)
	}
	for _, t := range tracks {
		switch all := alike[trouble{t.kind, t.variant}]; {
		case len(all) < manyShards && t.kind != Resharding && (t.id <= 0 || all[0].id != all[len(all)-1].id):
			lines = append(lines, []*track{t})
		case t == all[0]:
			lines = append(lines, all)
		}
	}
	return lines
}

// effectID marks a track that last stood under a cause.
const effectID = -1

// identify gives a line the oldest ID among its tracks, so an incident stays one as it spreads or its cause comes out.
func (j *Judge) identify(line, effects []*track, taken map[int]bool) int {
	id := j.lastID + 1
	for _, t := range slices.Concat(line, effects) {
		if t.id > 0 && !taken[t.id] {
			id = min(id, t.id)
		}
	}
	j.lastID, taken[id] = max(j.lastID, id), true
	for _, t := range line {
		t.id = id
	}
	for _, t := range effects {
		t.id = effectID
	}
	return id
}

// alert writes one line. Only its worst track is put into words.
func (j *Judge) alert(line []*track, now time.Time) model.Alert {
	a := line[0].tell()
	a.Shards = slices.Clip(a.Shards)
	var others []string
	for _, t := range line[1:] {
		others = append(others, t.shard)
	}
	for _, t := range line {
		a.Severity = max(a.Severity, t.severity)
		if now.Sub(t.criticalAt).Seconds() < j.config.values[clearSeconds] {
			a.Severity = model.Critical
		}
		if t.shard != "" {
			a.Shards = append(a.Shards, t.shard)
		}
		for _, n := range t.nodes {
			a.Nodes = append(a.Nodes, n.Addr)
		}
		if a.Since.IsZero() || t.since.Before(a.Since) {
			a.Since = t.since
		}
	}
	if last := slices.MaxFunc(line, func(a, b *track) int { return a.seen.Compare(b.seen) }); last.seen.Before(now) {
		a.Ended = last.seen
	}
	if len(line) > 1 && a.Kind != Resharding {
		a.Summary = model.Say("On {} shards: {}; likewise {}", len(line), a.Summary, some(others))
	}
	return a
}

// tell puts a track's finding into words, once.
func (t *track) tell() model.Alert {
	if t.told == nil {
		v := verdict{Alert: model.Alert{Kind: t.kind, Metrics: t.metrics}, round: t.round, since: t.since}
		if len(t.nodes) > 0 {
			v.node = t.nodes[0]
		}
		if s := t.round.byName[t.shard]; s != nil {
			v.log = s.log
		}
		t.explainWith(&v)
		if s := t.round.byName[t.shard]; s != nil {
			v.suspectHunted(s)
		}
		t.told = &v.Alert
	}
	return *t.told
}

// addEffect lists an effect under its cause, which takes on its severity and the types of suspect that it lacks.
func addEffect(cause *model.Alert, effect model.Alert) {
	if cause.Kind == Resharding {
		effect.Severity = model.Notice
	} else if effect.Shard() == cause.Shard() && effect.Kind != ErrorBurst { // a failing command is a victim
		for _, s := range effect.Suspects {
			if !slices.ContainsFunc(cause.Suspects, func(known model.Suspect) bool { return known.Type == s.Type }) {
				cause.Suspects = append(slices.Clip(cause.Suspects), s)
			}
		}
	}
	cause.Severity = max(cause.Severity, effect.Severity)
	if effect.Since.Before(cause.Since) {
		cause.Since = effect.Since
	}
	cause.Effects = append(cause.Effects, effect)
}

// some lists a few names: "S1", "S1 and S2", "S1, S2, S3 and 4 more".
func some(names []string) string {
	const most = 3
	last := len(names) - 1
	switch {
	case last < 1:
		return strings.Join(names, "")
	case last > most:
		return say("{} and {} more", strings.Join(names[:most], ", "), len(names)-most).String()
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

package collect

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardtop/shardtop/model"
)

// CLUSTER NODES grows with the cluster, so only a few nodes are asked: now and then, and for some rounds after a
// sign of change, while gossip spreads.
const (
	witnesses   = 3
	viewEvery   = 10 * time.Second
	eagerRounds = 3
)

// A clusterFinder follows a cluster through the views of a few of its nodes.
type clusterFinder struct {
	members  []model.Member
	disputes []model.Dispute
	witness  string // whose view is followed; it is always asked, so that the roster does not swing between views
	viewedAt time.Time
	eager    int
}

// plan picks the witnesses: the one that is followed, those who disagree or have changed, then whoever was asked longest ago.
func (f *clusterFinder) plan(n *network, now time.Time) {
	if slices.ContainsFunc(n.peers, func(p *peer) bool { return p.changed }) {
		f.eager = eagerRounds
	}
	if f.eager == 0 && now.Sub(f.viewedAt) < viewEvery {
		return
	}
	f.eager = max(0, f.eager-1)
	urgency := func(p *peer) int {
		switch {
		case p.id == f.witness:
			return 0
		case slices.ContainsFunc(f.disputes, func(d model.Dispute) bool { return d.Witnesses[1] == p.id }):
			return 1
		case p.changed:
			return 2
		}
		return 3
	}
	able := slices.DeleteFunc(slices.Clone(n.peers), func(p *peer) bool { return !p.answering() || p.asked })
	slices.SortStableFunc(able, func(a, b *peer) int { return cmp.Or(urgency(a)-urgency(b), a.viewedAt.Compare(b.viewedAt)) })
	for _, p := range able[:min(len(able), witnesses)] {
		p.wantView = true
	}
}

func (f *clusterFinder) survey(n *network, now time.Time) (survey, bool) {
	var views []*view
	changed := false
	for _, p := range n.peers {
		if p.view != nil {
			views, p.view = append(views, p.view), nil
		}
		changed = changed || p.changed
	}
	if len(views) == 0 && !changed {
		return survey{}, false
	}
	if len(views) > 0 {
		f.merge(views, n)
		f.viewedAt = now
	}
	s := survey{mode: model.Cluster, members: f.members, disputes: f.disputes, at: f.viewedAt, routes: map[string]*peer{}}
	lost := map[string]bool{}
	for _, m := range f.members {
		if m.Addr != "" && !m.Joining && len(f.members) <= maxNodes {
			p := route(n, m)
			s.routes[m.ID], lost[m.ID] = p, !p.answering()
		}
	}
	// A given address is kept in play while it may be the only way to its node, or to a cluster that has moved.
	noneAnswers := !slices.ContainsFunc(n.peers, (*peer).answering)
	for _, seed := range n.seeds {
		if lost[seed.self] || noneAnswers {
			s.spare = append(s.spare, n.peerAt(seed.endpoint))
		}
	}
	return s, true
}

// route picks the connection to a member. A given address that leads to it comes first: it may be a tunnel.
func route(n *network, m model.Member) *peer {
	if p := n.byAddr[m.Addr]; p == nil || !p.answering() {
		for _, seed := range n.seeds {
			if seed.self == m.ID && n.byAddr[seed.addr] == seed && seed.failure.fault != model.NoContact {
				return seed
			}
		}
	}
	return n.peerAt(endpoint{addr: m.Addr, ip: m.IP})
}

// merge follows the most current view, and takes from the others what only they can know.
func (f *clusterFinder) merge(views []*view, n *network) {
	best := slices.MaxFunc(views, func(a, b *view) int {
		return cmp.Or(f.standing(a, views)-f.standing(b, views), cmp.Compare(a.epoch, b.epoch),
			count(a.self == f.witness)-count(b.self == f.witness), len(a.members)-len(b.members))
	})
	cutOff := map[string]bool{} // primaries whose replicas have lost them
	for _, p := range n.peers {
		if m := best.member(p.id); m != nil && p.answering() && p.info.Text(model.MasterLinkStatus) == "down" {
			cutOff[m.Upstream] = true
		}
	}
	members := slices.Clone(best.members)
	for i := range members {
		m := &members[i]
		m.Vouched = m.Vouched && !cutOff[m.ID]
		for _, v := range views {
			if seen := v.member(m.ID); seen != nil && v != best {
				m.Suspected = !m.Failed && (m.Suspected || seen.Suspected || seen.Failed)
				m.Vouched, m.Moving = m.Vouched && seen.Vouched, max(m.Moving, seen.Moving)
			}
		}
	}
	f.disputes = nil
	for _, v := range views {
		if best.member(v.self) == nil {
			continue
		}
		if d, differ := best.dispute(v); differ {
			f.disputes = append(f.disputes, d)
		}
	}
	if len(f.disputes) > 0 || f.members != nil && !slices.EqualFunc(members, f.members, model.Member.Equal) {
		f.eager = eagerRounds
	}
	f.members, f.witness = members, best.self
}

// standing ranks a view low if its node has been forgotten by the others, or has been reset and forgotten them.
func (f *clusterFinder) standing(v *view, views []*view) int {
	known := 0
	for _, m := range f.members {
		known += count(v.member(m.ID) != nil)
	}
	listed := slices.ContainsFunc(views, func(other *view) bool { return other != v && other.member(v.self) != nil })
	return 2*count(2*known >= len(f.members)) + count(listed)
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

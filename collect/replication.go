package collect

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardtop/shardtop/model"
)

// forgetAfter is how long a node stays on the roster once it has stopped answering and nobody names it any more.
// Without a cluster, nothing else tells a dead replica from one that was retired.
const forgetAfter = 15 * time.Minute

// A replicationFinder follows servers without a cluster, up and down their replication links. The address that one
// node gives for another may be a second name for it, or of no use from here, so it is followed only while the nodes
// already found do not account for that link.
type replicationFinder struct {
	upstream map[*peer]*peer
	aliases  map[string]*peer // addresses that lead to a node known under another
}

func newReplicationFinder() *replicationFinder {
	return &replicationFinder{upstream: map[*peer]*peer{}, aliases: map[string]*peer{}}
}

func (f *replicationFinder) plan(*network, time.Time) {}

func (f *replicationFinder) survey(n *network, now time.Time) (survey, bool) {
	found := f.distinct(n)
	named := map[*peer]bool{}
	for _, p := range found {
		if p.answering() {
			f.followUp(n, p, found)
			named[f.upstream[p]] = true
		}
	}
	for _, p := range found {
		if p.answering() {
			for _, replica := range f.followDown(n, p, found) {
				named[replica] = true
			}
		}
	}

	s := survey{mode: model.Standalone, at: now, routes: map[string]*peer{}}
	for _, p := range n.peers {
		remembered := p.info.Known() && (p.answering() || now.Sub(p.answeredAt) < forgetAfter)
		if f.aliases[p.addr] != nil || !named[p] && !remembered && !slices.Contains(n.seeds, p) {
			delete(f.upstream, p)
			continue
		}
		m := model.Member{ID: p.addr, Addr: p.addr, Role: model.Primary, Vouched: f.vouched(p, found)}
		m.Failed = p.failure.fault != model.NoFault && !named[p]
		if up := f.upstream[p]; up != nil {
			m.Role, m.Upstream = model.Replica, up.addr
		}
		s.members, s.routes[m.ID] = append(s.members, m), p
	}
	return s, true
}

// distinct returns the nodes that have ever answered, each under its first address.
func (f *replicationFinder) distinct(n *network) []*peer {
	var found []*peer
	byRun := map[string]*peer{}
	for _, p := range n.peers {
		if run := p.info.Text(model.RunID); run != "" && byRun[run] != nil {
			f.aliases[p.addr] = byRun[run]
		} else if p.info.Known() {
			found, byRun[run] = append(found, p), p
		}
	}
	for addr, p := range f.aliases {
		if n.byAddr[p.addr] != p {
			delete(f.aliases, addr)
		}
	}
	return found
}

func (f *replicationFinder) known(n *network, addr string) *peer {
	return cmp.Or(f.aliases[addr], n.byAddr[addr])
}

func (f *replicationFinder) followUp(n *network, p *peer, found []*peer) {
	addr := p.info.UpstreamAddr()
	if addr == "" {
		delete(f.upstream, p)
		return
	}
	up := f.known(n, addr)
	if up == nil || !up.info.Known() {
		// The primary of the same stream stands in for an address that has led nowhere, or has no need to be tried.
		i := slices.IndexFunc(found, func(o *peer) bool {
			return o.info.Role() == model.Primary && o.info.Text(model.ReplID) == p.info.Text(model.ReplID)
		})
		switch {
		case i >= 0:
			up = found[i]
		case f.upstream[p] != nil && p.info.Text(model.MasterLinkStatus) == "down" && !p.repointed:
			up = f.upstream[p]
		default:
			up = n.peerAt(endpoint{addr: addr})
		}
	}
	f.upstream[p] = up
}

// followDown returns the replicas that a node lists.
func (f *replicationFinder) followDown(n *network, p *peer, found []*peer) (replicas []*peer) {
	links, attached := p.info.Downstreams(), 0
	for _, o := range found {
		attached += count(f.upstream[o] == p && o.answering() && o.info.Text(model.MasterLinkStatus) == "up")
	}
	for _, l := range links {
		replica := f.known(n, l.Addr)
		if replica == nil || !replica.info.Known() {
			if attached >= len(links) || !dialable(l.Addr) {
				continue
			}
			replica = n.peerAt(endpoint{addr: l.Addr})
			f.upstream[replica] = p
		}
		replicas = append(replicas, replica)
	}
	return replicas
}

// vouched reports whether a node's primary, or one of its replicas, is in touch with it.
func (f *replicationFinder) vouched(p *peer, found []*peer) bool {
	const freshAckSeconds = 2
	if p.answering() {
		return true
	}
	if up := f.upstream[p]; up != nil && up.answering() {
		return slices.ContainsFunc(up.info.Downstreams(), func(l model.Downstream) bool {
			return (l.Addr == p.addr || f.aliases[l.Addr] == p) && l.State == "online" && l.AckAgeSeconds <= freshAckSeconds
		})
	}
	return slices.ContainsFunc(found, func(o *peer) bool {
		return f.upstream[o] == p && o.answering() && o.info.Text(model.MasterLinkStatus) == "up"
	})
}

// dialable rules out an empty host, which would mean this machine, and a port that was never announced.
func dialable(addr string) bool {
	parsed, _ := parseAnnounced(addr)
	return parsed != ""
}

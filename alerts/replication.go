package alerts

import (
	"slices"

	"github.com/shardtop/shardtop/model"
)

// hasWorkingReplica takes the word of either end, since a replica may be out of the monitor's reach.
func (s *shard) hasWorkingReplica() bool {
	if slices.ContainsFunc(s.Replicas(), func(n model.Node) bool {
		return n.State == model.StateUp && n.Info.Text(model.MasterLinkStatus) == "up"
	}) {
		return true
	}
	return slices.ContainsFunc(s.Primary().Info.Downstreams(), func(d model.Downstream) bool { return d.State == "online" })
}

// noReplica leaves alone a deployment that was built without replicas.
func noReplica(s *shard) *finding {
	p := s.Primary()
	if !s.serves() || !p.Answering() || p.Role == model.Replica {
		return nil
	}
	if s.hasWorkingReplica() {
		s.replicaAt = s.round.Time
		return nil
	}
	// A replica that cannot be seen from here may well be working, if its peers are in touch with it.
	unseen := slices.ContainsFunc(s.Replicas(), func(n model.Node) bool { return n.State == model.StateUnreachable || n.State == model.StateDenied })
	if unseen && s.replicaAt.IsZero() || len(s.Replicas()) == 0 && s.round.Time.Sub(s.replicaAt) > recentPast && model.OrZero(s.peer(replicas)) == 0 {
		return nil
	}
	f := s.warning(p, s.slots)
	f.follows = []string{SlotsUnserved, NodeDown, NodeStalled, ReplicaLink, ReplicaLag}
	if s == s.round.bereaved {
		f.followsAny = []string{NodeDown, NodeStalled}
	}
	f.explainWith = func(v *verdict) {
		v.rule("no working replica on a shard that lists one, lately had one, or whose peers have one, for %s", holdSeconds)
		v.add("{} has no working replica: if {} fails, nothing can take over", s.Name, model.Addr(p.Addr))
		v.advise("Bring back or add a replica, and put off work on the primary until it has synced.")
	}
	return f
}

// syncs says that a replica is taking a full copy, or is attached and waits for its primary to begin one.
func (s *shard) syncs(n *model.Node) bool {
	link, attached := s.Primary().Downstream(n)
	return n.State == model.StateSyncing || n.State == model.StateLoading || s.Primary().Answering() && attached && link.State != "online"
}

func replicaLink(s *shard) *finding {
	// Each replica may need one full sync, and one of them a second try.
	looping := len(s.fullSyncs) > len(s.Replicas())+1
	nodes := s.nodesWhere(func(n *model.Node) bool {
		return n.Answering() && n.Info.Text(model.MasterLinkStatus) == "down" || n != s.Primary() && n.State == model.StateLoading
	})
	if nodes == nil {
		if !looping || !s.round.isNew(s.fullSyncs[len(s.fullSyncs)-1]) {
			return nil
		}
		nodes = []*model.Node{s.Primary()}
	}
	n, syncs := nodes[0], len(s.fullSyncs)
	syncing := s.syncs(n)
	f := s.warning(n, float64(syncs))
	f.nodes, f.follows = nodes, []string{SlotsUnserved, NodeDown, NodeStalled, BusyScript}
	if looping {
		f.variant, f.hold, f.lingers = "loop", 0, true
	} else if syncing && s.hasWorkingReplica() {
		f.variant, f.severity = "sync", model.Notice
	}
	f.explainWith = func(v *verdict) {
		v.rule("a replica's link down for %s, or more full syncs than its replicas need without ten minutes' rest", holdSeconds)
		switch {
		case looping:
			v.add("{} is in a resync loop: {} full syncs in {}", s.Name, syncs, s.round.elapsed(s.fullSyncs[0]))
			v.advise("Raise the replica class of client-output-buffer-limit, and repl-backlog-size, until they hold the writes of one whole sync.")
		case syncing:
			v.add("{} is taking a full copy of the data", s.member(n))
			if done := n.Info.Num(model.MasterSyncPercent); n.State == model.StateSyncing && done > 0 {
				v.add(", {} done", model.Percent.Format(done))
			}
			v.advise("Wait for it. Meanwhile the primary needs memory for a fork and for the writes that it buffers.")
		default:
			v.add("{} has lost its link to {}", s.member(n), model.Addr(n.Info.UpstreamAddr()))
			if down := n.Info.Num(model.MasterLinkDownSeconds); down > 0 {
				v.add(" for {}", seconds(down))
			}
			v.advise("Check the network between the two, and masterauth. Its data is getting old.")
			v.cannotSee("Why the link is down: the replica's log tells.")
		}
	}
	return f
}

func replicaLag(s *shard) *finding {
	const farBehind = 20 // times the threshold
	n, lag := s.worst(func(n *model.Node) float64 { return n.Lag.LikelySeconds })
	if !s.reaches(lag, s.limit(lagSeconds)) {
		return nil
	}
	f := s.warning(n, lag, model.LagSeconds, model.LagBytes)
	exact := !n.Lag.AtLeast && !n.Lag.Estimated
	if exact {
		f.hold = 0 // it was seen to last
	}
	f.criticalIf(lag >= farBehind*s.limit(lagSeconds) && len(s.Replicas()) == 1)
	f.follows = []string{NodeDown, NodeStalled, BusyScript, ReplicaLink, CPUSaturated, Bandwidth}
	f.explainWith = func(v *verdict) {
		v.rule("a replica that lacks writes from %s ago", lagSeconds)
		about := ""
		if !exact {
			about = "about "
		}
		behind, backlog := n.Values[model.LagBytes], s.Primary().Info.Num(model.BacklogBytes)
		v.add("{} is {}{} behind ({})", s.member(n), about, seconds(lag), model.Bytes.Format(behind))
		if behind > backlog {
			v.add(", past the {} backlog: a disconnect means a full resync", model.Memory.Format(backlog))
		} else if backlog > 0 {
			v.add(", {} of the backlog", percentOf(behind, backlog))
		}
		v.advise("Check the replica's CPU and its network, or slow the writes. Reads from it are stale, and a failover would lose what it lacks.")
	}
	return f
}

// failedSave says what a node could not write, or is "".
func failedSave(n *model.Node) string {
	switch aof := n.Info.Num(model.AOFEnabled) == 1; {
	case !n.Answering():
	case aof && n.Info.Text(model.AOFLastWriteStatus) == "err":
		return "write its append-only file"
	case n.Info.Text(model.RDBLastSaveStatus) == "err":
		return "save its snapshot"
	case aof && n.Info.Text(model.AOFLastRewriteStatus) == "err":
		return "rewrite its append-only file"
	}
	return ""
}

func persistence(s *shard) *finding {
	nodes := s.nodesWhere(func(n *model.Node) bool { return failedSave(n) != "" })
	if nodes == nil {
		return longFork(s)
	}
	n := nodes[0]
	refused := errorRate(n, "MISCONF")
	f := s.warning(n, refused)
	f.nodes, f.hold = nodes, 0
	f.criticalIf(refused > 0)
	f.explainWith = func(v *verdict) {
		v.rule("the last save, or the last write or rewrite of the append-only file, failed")
		v.add("{} could not {}", s.member(n), failedSave(n))
		v.advise("Check disk space, the folder's permissions and memory for the fork; then {}.", v.cli("BGSAVE"))
		if refused > 0 {
			v.add(", and refuses {} writes/s", count(refused))
			v.suspectRefused()
		}
		if refused > 0 && n.Info.Text(model.RDBLastSaveStatus) == "err" {
			v.advise("To take writes meanwhile, unsaved: CONFIG SET {} no.", model.StopWritesOnSaveError)
		}
		v.cannotSee("Why it failed: the server's log tells.")
	}
	return f
}

func longFork(s *shard) *finding {
	n, stopped := s.worst(func(n *model.Node) float64 {
		if n.Info.Num(model.TotalForks) > n.Before.Num(model.TotalForks) {
			return n.Info.Num(model.LatestForkMicros) / 1e6
		}
		return 0
	})
	if !s.reaches(stopped, s.limit(forkSeconds)) {
		return nil
	}
	f := s.warning(n, stopped)
	f.variant, f.hold, f.lingers, f.follows = "fork", 0, true, []string{NodeStalled, ReplicaLink}
	if n != s.Primary() && n.Values[model.Ops] == 0 {
		f.severity = model.Notice // where it harms nobody
	}
	f.explainWith = func(v *verdict) {
		v.rule("a fork of %s or more", forkSeconds)
		v.add("{} was stopped for {} by a fork of its {}", s.who(n), seconds(stopped), model.Memory.Format(n.Values[model.MemoryBytes]))
		v.advise("Take snapshots on a replica that serves no reads, or use more and smaller shards: a fork takes longer the more data there is.")
	}
	return f
}
